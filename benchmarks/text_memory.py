"""Peak memory of reading texts and serving an epoch of batches, up to 100,000 texts.

Each size runs in a fresh process. The smallest gives the cost of the libraries alone.
"""

import argparse
import json
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from prunery.data.loading import load_dataset
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import Expectations

WORDS_IN_A_TEXT = 100
BATCH = 256
ALLOWED_RISE = 1.5


@dataclass(frozen=True)
class Run:
    texts: int
    vocabulary: int
    non_zeros: int
    peak_bytes: int


def write_texts(path: Path, count: int) -> None:
    """Words follow Zipf's law, so that the vocabulary keeps growing, as in real text."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("text,label\n")
        for at in range(count):
            words = rng.zipf(1.3, size=rng.integers(1, 2 * WORDS_IN_A_TEXT)).tolist()
            file.write(" ".join(f"w{word:x}" for word in words) + f",{at % 4}\n")


def measure(count: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        write_texts(path := Path(folder, "texts.csv"), count)
        dataset = load_dataset(
            DatasetSource(path=path.name, text="text"),
            lambda _: path,
            expects=Expectations(),
            kinds="logits",
            seed=0,
            scratch=path.parent,
        )
    non_zeros = 0
    for split in filter(None, (dataset.train, dataset.validation, dataset.test)):
        for batch in np.array_split(np.arange(len(split)), len(split) // BATCH + 1):
            non_zeros += int(np.count_nonzero(split.inputs(batch)[1]))
    vocabulary = dataset.train.subset(np.arange(1)).matrix().shape[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Run(count, vocabulary, non_zeros, peak * (1 if sys.platform == "darwin" else 1024))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        empty, *runs = pool.map(measure, [100, *sorted(arguments.texts)])
    costs = [(run.peak_bytes - empty.peak_bytes) / run.non_zeros for run in runs]
    print(f"The libraries alone: {empty.peak_bytes / 1e6:,.0f} MB")
    for run, cost in zip(runs, costs, strict=True):
        print(
            f"{run.texts:,} texts, {run.vocabulary:,} terms, {run.non_zeros:,} non-zeros: "
            f"{run.peak_bytes / 1e6:,.0f} MB, {cost:.0f} bytes for each non-zero "
            f"({run.texts * run.vocabulary * 4 / 1e9:,.1f} GB if dense)"
        )
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = json.dumps([asdict(run) for run in (empty, *runs)], indent=2)
    (arguments.out / "text_memory.json").write_text(results)
    sys.exit(costs[-1] > ALLOWED_RISE * costs[0])


if __name__ == "__main__":
    main()
