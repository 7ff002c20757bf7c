import gzip
import json
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from benchmarks.process_cost import run_measured
from benchmarks.reference import fashion, inputs
from benchmarks.reference.measure import BASELINE, measure
from benchmarks.reference.narrow_models import load_narrowed
from benchmarks.reference.peer_torch_pruning import cut
from benchmarks.reference.plots import draw
from benchmarks.reference.runs import Run
from benchmarks.reference.table import markdown


def fresh(name):
    torch.manual_seed(0)
    return fashion.NETWORKS[name](fashion.SAMPLE_SHAPE, fashion.CLASSES).eval()


@pytest.fixture
def data(tmp_path, monkeypatch):
    """fashion.npz, made from a few random images in IDX files."""
    rng = np.random.default_rng(0)
    for split, count in [("train", 100), ("t10k", 20)]:
        for name, shape in [("images-idx3", (count, 28, 28)), ("labels-idx1", (count,))]:
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            content = header + rng.integers(10, size=shape, dtype=np.uint8).tobytes()
            (tmp_path / f"{split}-{name}-ubyte.gz").write_bytes(gzip.compress(content))
    monkeypatch.setattr(inputs, "TRAINING_SAMPLES", 36)
    inputs.write_splits(tmp_path)
    return tmp_path


def test_the_splits_are_cut_from_the_idx_files(data):
    with np.load(data / "fashion.npz") as arrays:
        assert [len(arrays[f"y_{split}"]) for split in ("train", "val", "test")] == [36, 64, 20]
        first = np.random.default_rng(0).integers(10, size=(100, 28, 28), dtype=np.uint8)
        assert np.array_equal(arrays["x_val"], first[36:])


def test_a_filter_goes_only_when_it_is_zero_on_both_sides_of_a_skip(tmp_path):
    model = fresh("resnet8")
    model.conv1.weight.data[:8] = 0
    model.layer1.conv2.weight.data[:4] = 0
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    narrowed = load_narrowed("resnet8", tmp_path / "weights.safetensors")
    assert len(narrowed.conv1.weight) == len(narrowed.layer1.conv2.weight) == 28


def test_stored_runs_become_a_table_and_plots(data):
    model = fresh("mnist_cnn")
    save_file(model.state_dict(), data / "fashion_mnist_cnn.safetensors")
    narrow = cut(model, 0.875)
    for layer, kept in [(model.conv1, 8), (model.conv2, 8), (model.fc1, 56)]:
        layer.weight.data[kept:] = layer.bias.data[kept:] = 0
    runs = {
        Run(data, "nncf", "mnist_cnn", 0): (model, {"cpu_seconds": 100}),
        Run(data, "nncf", "mnist_cnn", 1): (model, {"cpu_seconds": 900, "busy": True}),
        Run(data, "torch_pruning", "mnist_cnn", 0): (narrow, {"cpu_seconds": 50, "busy": True}),
    }
    for run, (network, cost) in runs.items():
        run.folder.mkdir(parents=True)
        save_file(network.state_dict(), run.folder / "weights.safetensors")
        cost |= {"rate": 0.9, "epochs": 1, "peak_memory_mb": 1}
        (run.folder / "cost.json").write_text(json.dumps(cost))

    rows = measure(data, "mnist_cnn", list(runs), threads=1, seconds=0.001)
    assert {title: row.median("macs") for title, row in rows.items()} == {
        BASELINE: 12_273_152,
        "NNCF 2.19": 492_912,
        "NNCF 2.19, then INT8": 492_912,
        "Torch-Pruning": 4 * 25 * 784 + 4 * 8 * 25 * 196 + 8 * 49 * 64 + 64 * 10,
        "Torch-Pruning, then INT8": 260_928,
    }
    table = markdown({"mnist_cnn": rows}, threads=1)
    assert "| NNCF 2.19 | f32 | 100 (1 of 2) |" in table
    assert "| Torch-Pruning | f32 | not timed (0 of 1) |" in table
    draw({"mnist_cnn": rows}, data)
    assert {plot.name for plot in data.glob("*.png")} == {
        "reference-cost.png",
        "reference-speed.png",
    }


def test_a_run_that_fails_is_never_a_result(tmp_path):
    with pytest.raises(SystemExit, match="exited with 7"):
        run_measured([sys.executable, "-c", "print('why'); exit(7)"], 1, tmp_path / "log.txt")
    assert (tmp_path / "log.txt").read_text() == "why\n"
