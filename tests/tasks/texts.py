"""What the tests of the tasks on texts share."""

import pyarrow as pa
import pyarrow.parquet as pq

from prunery.jobs.checking import check_job
from prunery.spec.job import parse_job
from tests.tasks.jobs import sentences
from tests.trainer.hosting import Recorder

TEXTS = [text.replace("oslo", "oslos") for text in sentences(200)]


def checked(folder, data, dataset=None, **sections):
    source = {"path": str(data), "validation": {"path": str(data)}} | (dataset or {})
    job = {"model": {"path": str(folder / "model")}, "dataset": source} | sections
    return check_job(parse_job(job), Recorder(folder).locate)


def as_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path
