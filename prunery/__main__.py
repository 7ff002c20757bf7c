"""`python -m prunery`, the same as the `prunery` command."""

from prunery.cli import main

if __name__ == "__main__":
    main()
