import gzip
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from prunery.data.raw import read_labelled, read_unlabelled
from prunery.inference.pixels import Placement
from prunery.spec import limits
from prunery.spec.preprocessing import Expectations, ImageSteps, InputSpec, SoundSteps
from tests.data.loaded import classes, inputs, load, model, refusal, warnings, whole

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 3)), np.arange(40) % 2
PIXELS = RNG.integers(256, size=(40, 3, 6, 8), dtype=np.uint8)


@pytest.fixture
def npz(tmp_path):
    def save(name="data.npz", /, **arrays):
        np.savez(tmp_path / name, **arrays)
        return tmp_path, name

    return save


def test_digits_are_scikit_learns_over_sixteen(tmp_path):
    dataset, digits = load(tmp_path, builtin="digits"), load_digits()
    assert [len(split) for split in (dataset.train, dataset.validation, dataset.test)] == [
        1437,
        180,
        180,
    ]
    np.testing.assert_array_equal(inputs(dataset.test)[:, 0], digits.images[dataset.test.rows] / 16)
    np.testing.assert_array_equal(dataset.test.labels["output"], digits.target[dataset.test.rows])


@pytest.mark.parametrize(
    ("endings", "expected"),
    [
        ([""], [(32, "given"), (4, "cut_from_training"), (4, "cut_from_training")]),
        (["_train", "_test"], [(36, "given"), (4, "cut_from_training"), (40, "given")]),
        (["_train", "_val"], [(40, "given"), (40, "given"), None]),
        (["_train", "_valid", "_test"], [(40, "given")] * 3),
    ],
)
def test_given_splits_are_respected_and_missing_ones_cut(npz, endings, expected):
    dataset = load(
        *npz(**{role + end: one for end in endings for role, one in (("x", X), ("y", Y))})
    )
    splits = (dataset.train, dataset.validation, dataset.test)
    assert [split and (len(split), split.origin) for split in splits] == expected
    np.testing.assert_array_equal(inputs(dataset.train), X[dataset.train.rows].astype("float32"))


def test_each_split_may_have_a_source_of_its_own(npz):
    folder, _ = npz("a.npz", x=X, y=Y)
    npz("b.npz", x=X[:6] + 1, y=Y[:6])
    dataset = load(folder, train={"path": "a.npz"}, test={"path": "b.npz"})
    assert (len(dataset.train), len(dataset.validation)) == (36, 4)
    np.testing.assert_allclose(inputs(dataset.test), X[:6] + 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [(PIXELS, PIXELS), (PIXELS.transpose(0, 2, 3, 1), PIXELS), (PIXELS[:, 0], PIXELS[:, :1])],
    ids=["NCHW", "NHWC", "NHW"],
)
def test_uint8_images_become_fresh_nchw_floats(npz, stored, expected):
    train = whole(*npz(x=stored, y=Y)).train
    batch = inputs(train)
    assert batch.flags.c_contiguous and batch.dtype == np.float32
    batch[:] = 0
    np.testing.assert_array_equal(inputs(train), expected.astype("float32") / 255)


def test_image_steps_apply_in_the_stated_order(npz):
    steps = {"crop": 4, "mean": [0.1, 0.2, 0.3], "std": [0.5, 1, 2], "channel_order": "bgr"}
    expected = PIXELS[:, ::-1, 1:5, 2:6].transpose(0, 2, 3, 1) / 255
    batch = inputs(whole(*npz(x=PIXELS, y=Y), preprocessing=steps).train)
    np.testing.assert_allclose(
        batch.transpose(0, 2, 3, 1), (expected - steps["mean"]) / steps["std"], atol=1e-6
    )


def test_grey_arrays_take_a_hub_models_size_and_channels(npz):
    grey = np.full((40, 6, 6), 51, np.uint8)
    dataset = whole(
        *npz(x=grey, y=Y), expects=model(3, 12, 12, image=ImageSteps(resize=14, crop=12))
    )
    np.testing.assert_allclose(inputs(dataset.train), np.full((40, 3, 12, 12), 0.2), rtol=1e-6)


@pytest.mark.parametrize("stored", [PIXELS, PIXELS / 255], ids=["uint8", "float"])
def test_augmentation_gives_every_shift_and_mirror_in_training_only(npz, stored):
    dataset = load(*npz(x=stored, y=Y), augmentation={"flip": True, "crop": True})
    image = (PIXELS[dataset.train.rows[0]] / 255).astype("float32")
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)])
    shifts = [padded[:, top : top + 6, left : left + 8] for top in range(3) for left in range(3)]
    (batch,) = dataset.train.inputs(np.zeros(300, int), np.random.default_rng(0))
    assert {one.tobytes() for one in batch} == {
        one[..., ::step].tobytes() for one in shifts for step in (1, -1)
    }
    np.testing.assert_array_equal(inputs(dataset.train)[0], image)


def test_several_inputs_and_outputs_go_by_name(npz):
    specs = [
        InputSpec(name="ids", dtype="int64", shape=[None, None]),
        InputSpec(name="image", dtype="float32", shape=[None, 3, 6, 8]),
    ]
    ids = np.arange(80, dtype="int32").reshape(40, 2)
    arrays = {"x.image": PIXELS, "x.ids": ids, "y.kind": Y, "y.size": X[:, 0]}
    dataset = whole(
        *npz(**arrays),
        expects=Expectations(inputs=specs, output_names=["kind", "size", "code"]),
        kinds={"size": "values", "kind": "logits", "code": "values"},
    )
    assert dataset.preprocessing.inputs == specs
    assert (
        inputs(dataset.train).dtype == np.int64 and inputs(dataset.train).tolist() == ids.tolist()
    )
    assert {name: one.shape for name, one in dataset.train.labels.items()} == {
        "kind": (40,),
        "size": (40, 1),
    }
    assert dataset.preprocessing.outputs[1].mean == pytest.approx([X[:, 0].mean()])


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        ({"x": X, "y": Y[:-1]}, {}, "y has 39 samples but x has 40"),
        ({"x": np.where(X[7, 1] == X, np.nan, X), "y": Y}, {}, "x in data.npz has non-finite"),
        ({"x": X * 1e300, "y": Y}, {}, "x in data.npz has values that 'input'"),
        ({"x": X.astype(object), "y": Y}, {}, "x in data.npz holds pickled"),
        ({"x": X[:0], "y": Y[:0]}, {}, "holds no samples"),
        ({"arr_0": X, "arr_1": Y}, {}, "Its arrays are: arr_0, arr_1"),
        ({"x_train": X, "y_train": Y, "x_val": X}, {}, "no array y_val"),
        ({"x": X, "y": Y, "x_val": X[:, :2], "y_val": Y}, {}, "x_val in data.npz has samples of"),
        ({"x": X, "y": Y, "x_val": X, "y_val": Y + 1}, {}, "y_val in data.npz has the labels '2'"),
        ({"x": PIXELS, "y": Y, "x_val": PIXELS[..., :4], "y_val": Y}, {}, "in the same way"),
        ({"x": PIXELS, "y": Y, "x_val": PIXELS * 1.0, "y_val": Y}, {}, "has float64 samples"),
        ({"x": X, "y": Y * 0}, {}, "one class only"),
        ({"x": X, "y": X[:, 0]}, {}, "for regression, set budget.metric"),
        ({"x": X, "y": Y}, {"group": "subject"}, "no array subject"),
        ({"x": X, "y": Y}, {"label": "y"}, "dataset.label does not apply to arrays"),
        ({"x": X, "y": Y}, {"preprocessing": {"mean": [0.5]}}, "applies to uint8 images"),
        ({"x": X, "y": Y}, {"augmentation": {"flip": True}}, "dataset.augmentation needs"),
        ({"x": PIXELS, "y": Y}, {"preprocessing": {"std": [1, 1]}}, "std has 2 values"),
    ],
)
def test_a_fault_is_named(npz, arrays, options, words):
    assert words in str(refusal(*npz(**arrays), **options))


def test_the_unpacked_size_is_limited(npz, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IN_MEMORY_BYTES", 1000)
    assert refusal(*npz(x=X, y=Y)).code == "limit_exceeded"


def test_an_unused_array_is_named(npz):
    assert "x_tset" in warnings(load(*npz(x=X, y=Y, x_tset=X)))["unused_arrays"]


def test_idx_files_are_read_from_a_folder_or_its_zip(tmp_path):
    (tmp_path / "raw").mkdir()
    for split, count in (("train", 40), ("t10k", 10)):
        images = struct.pack(">4I", 0x803, count, 6, 8) + PIXELS[:count, 0].tobytes()
        labels = struct.pack(">2I", 0x801, count) + bytes(Y[:count].tolist())
        (tmp_path / f"raw/{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"raw/{split}-labels.idx1-ubyte").write_bytes(labels)
    shutil.make_archive(tmp_path / "all", "zip", tmp_path, "raw")
    for path in ("raw", "all.zip"):
        dataset = load(tmp_path, path, screen=False)
        assert (len(dataset.train), classes(dataset)) == (36, ["0", "1"])
        np.testing.assert_array_equal(inputs(dataset.test), PIXELS[:10, :1].astype("float32") / 255)
    (tmp_path / "raw/t10k-labels.idx1-ubyte").write_bytes(labels[:-1])
    assert "t10k-labels.idx1-ubyte is not the size" in str(refusal(tmp_path, "raw"))


def test_new_arrays_are_read_as_the_job_read_its_own(npz):
    folder, name = npz(x_train=PIXELS, y_train=Y, x_test=PIXELS[:4], y_test=Y[:4])
    dataset = load(folder, name, preprocessing={"mean": [0.5]}, classes=["off", "on"])
    assert read_labelled(folder / name, dataset.preprocessing, folder).labels[
        "output"
    ].tolist() == [0, 1, 0, 1]
    np.save(folder / "new.npy", PIXELS[:4])
    names, split = read_unlabelled(folder / "new.npy", dataset.preprocessing, folder)
    assert names == ["0", "1", "2", "3"]
    np.testing.assert_array_equal(inputs(split), inputs(dataset.test))


def test_arrays_need_no_heavy_library(npz):
    folder, name = npz(x=PIXELS, y=Y)
    script = f"""
import pathlib, sys
from tests.data.loaded import inputs, load
inputs(load(pathlib.Path({str(folder)!r}), {name!r}).train)
print(*(name for name in ("pandas", "sklearn", "scipy", "PIL", "torch") if name in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(("given", "white"), [({}, 2.0), ({"mean": [0]}, 1.0)])
def test_a_new_size_keeps_the_models_own_scale(tmp_path, given, white):
    np.savez(tmp_path / "a.npz", x=np.full((8, 6, 6, 3), 255, np.uint8), y=np.arange(8) % 2)
    own = Expectations(image=ImageSteps(resize=6, mean=[0.5], std=[0.25]))
    steps = {"resize": 4} | given
    batch = inputs(whole(tmp_path, "a.npz", expects=own, preprocessing=steps, screen=False).train)

    assert batch.shape == (8, 3, 4, 4)
    assert (batch == white).all()


def test_npy_files_take_their_split_from_their_folder(tmp_path):
    for folder, rows in {"data/train": slice(30), "data/val": slice(30, None)}.items():
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / "x.npy", X[rows])
        np.save(tmp_path / folder / "y.npy", Y[rows])
    dataset = load(tmp_path, "data")
    assert (len(dataset.train), len(dataset.validation)) == (30, 10)

    (tmp_path / "data/val").rename(tmp_path / "data/more")
    (tmp_path / "data/train").rename(tmp_path / "data/some")
    assert "both more/x.npy and some/x.npy" in str(refusal(tmp_path, "data"))


def test_a_letterbox_with_one_side_is_a_square(npz):
    dataset = load(*npz(x=PIXELS, y=Y), preprocessing={"resize": 16, "letterbox": True})
    assert inputs(dataset.train).shape[2:] == (16, 16)


def test_unlabelled_splits_that_are_left_out_are_named(npz):
    npz("more.npz", x_test=X + 9, x_train=X[:7] + 5)
    dataset = load(*npz(x=X, y=Y), unlabelled={"path": "more.npz"})
    assert (len(dataset.unlabelled), "files_left_out" in warnings(dataset)) == (7, True)


def test_a_held_out_split_without_the_groups_is_named(npz):
    source = npz(x_train=X, y_train=Y, subject_train=np.arange(40) // 2, x_val=X + 1, y_val=Y)
    assert "validation" in warnings(load(*source, group="subject"))["groups_not_checked"]


def test_steps_for_sound_that_arrays_do_not_get_are_named(npz):
    expects = Expectations(sound=SoundSteps(sample_rate=16_000))
    assert "sound" in warnings(load(*npz(x=X, y=Y), expects=expects))["preprocessing_not_used"]


def test_a_zoom_makes_oblong_images_square(npz):
    images = np.random.default_rng(0).integers(1, 256, (40, 20, 40, 3), np.uint8)
    dataset = load(*npz(x=images, y=Y), preprocessing={"zoom": 1.2, "resize": 32})
    assert dataset.train.inputs(np.arange(1))[0].shape == (1, 3, 32, 32)


def test_a_new_scale_keeps_the_models_own_colours(npz):
    own = Expectations(image=ImageSteps(channel_order="bgr"))
    images = np.random.default_rng(0).integers(1, 256, (40, 8, 8, 3), np.uint8)
    dataset = load(*npz(x=images, y=Y), expects=own, preprocessing={"mean": [0.5]})
    assert dataset.preprocessing.image.channel_order == "bgr"


@pytest.mark.parametrize("size", ["resize", "crop"])
def test_letterboxed_pixels_know_where_they_lie(npz, size):
    images = np.random.default_rng(0).integers(1, 256, (40, 20, 40, 3), np.uint8)
    train = load(*npz(x=images, y=Y), preprocessing={size: 16, "letterbox": True}).train
    assert train.features.frames(train.rows[:1]) == [Placement((20, 40), (16, 16), (8, 16), (4, 0))]
