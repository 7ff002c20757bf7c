"""How a worker runs one piece of work, and looks after the others."""
