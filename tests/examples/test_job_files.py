from pathlib import Path

import pytest

from prunery.spec.job import read_job

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("job_file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_is_a_job_whose_files_the_readme_explains(job_file):
    readme = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    paths = [source.path for _, source in read_job(job_file).sources() if source.path]

    assert job_file.name in readme
    assert [path for path in paths if Path(path).name not in readme] == []
