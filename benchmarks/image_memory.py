"""Peak memory of a whole `prunery run` job on a folder of images, and on ten times as many."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

GROWTH = 10
ALLOWED_RISE = 0.2


def write_images(folder: Path, count: int, side: int) -> None:
    """Two classes of blotchy JPEGs of mixed sizes, told apart by their tint."""
    rng = np.random.default_rng(0)
    for at in range(count):
        blotches = rng.integers(160, size=(8, 8, 3), dtype=np.uint8)
        blotches[..., at % 2] += 90
        width, height = rng.integers(side, side * 3 // 2, size=2).tolist()
        path = folder / ("red", "green")[at % 2] / f"{at}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches).resize((width, height)).save(path)


def peak_bytes(command: list[str]) -> int:
    """The most resident memory of a command, which must succeed."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_job(model: str, count: int, side: int) -> int:
    job = {
        "model": {"builtin": model},
        "dataset": {"path": "images", "preprocessing": {"resize": side, "crop": side}},
        "budget": {"maximal_relative_accuracy_degradation": 10},
        "search": {"mode": "early_exit"},
        "compression": {"pruning_steps": 0},
        "training": {"epochs": 1, "batch_size": 32, "threads": 1},
    }
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder, "images"), count, side)
        Path(folder, "job.json").write_text(json.dumps(job))
        prunery = Path(sys.executable).with_name("prunery")
        return peak_bytes([str(prunery), "run", f"{folder}/job.json", "--out", f"{folder}/out"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # A model with small activations hides least of what the data takes.
    parser.add_argument("--model", default="mnist_2nn", help="a built-in model")
    parser.add_argument("--images", type=int, default=1000, help="in the smaller folder")
    parser.add_argument("--side", type=int, default=96, help="of the model's input, in pixels")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    arguments = parser.parse_args()
    peaks = {}
    for count in (arguments.images, arguments.images * GROWTH):
        peaks[count] = run_job(arguments.model, count, arguments.side)
        as_floats = count * 3 * arguments.side**2 * 4
        print(
            f"{count:,} images ({as_floats / 1e6:,.0f} MB as float32): {peaks[count] / 1e6:,.0f} MB"
        )
    small, large = peaks.values()
    print(f"Peak memory changed by {large / small - 1:+.1%}.")
    arguments.out.mkdir(parents=True, exist_ok=True)
    result = {"model": arguments.model, "side": arguments.side, "peak_bytes_by_images": peaks}
    (arguments.out / "image_memory.json").write_text(json.dumps(result, indent=2))
    sys.exit(large / small - 1 >= ALLOWED_RISE)


if __name__ == "__main__":
    main()
