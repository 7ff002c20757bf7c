import re

from docs.job_reference import PAGE, job_reference
from prunery.spec.job import Job


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == job_reference(), "Run `make docs`."


def test_every_key_has_a_row():
    schema = Job.model_json_schema()
    keys = {
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", [])
    }

    assert set(re.findall(r"^\| `(\w+)` \|", job_reference(), re.MULTILINE)) == keys
