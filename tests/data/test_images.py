import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from prunery.data.file_kinds import IMAGE_FORMATS
from prunery.data.images.decoding import upright, upright_size
from prunery.data.images.framing import Framing
from prunery.data.raw import read_unlabelled
from prunery.inference.pixels import Placement
from prunery.spec import limits
from prunery.spec.preprocessing import ImageSteps
from tests.data.loaded import classes, inputs, load, model, refusal, warnings, whole

NOISE = np.random.default_rng(0).integers(256, size=(20, 31, 3), dtype=np.uint8)


def fill(folder, *places, count=10):
    for down, place in enumerate(places):
        (folder / place).mkdir(parents=True)
        for at in range(count):
            Image.fromarray(np.roll(NOISE, (down, at), axis=(0, 1))).save(
                folder / place / f"{at}.png"
            )


@pytest.mark.parametrize(
    ("pattern", "splits", "sizes"),
    [
        ("{label}", [""], [16, 2, 2]),
        ("export/photos/{label}/day 1", [""], [16, 2, 2]),
        ("{split}/{label}", ["train", "val"], [20, 20, 0]),
        ("v2/{split}/{label}", ["Training", "TEST"], [18, 2, 20]),
        ("{split}/{split}/{label}", ["seg_train", "Valid", "test set"], [20, 20, 20]),
        ("{label}/{split}", ["train", "validation"], [20, 20, 0]),
    ],
)
@pytest.mark.parametrize("path", ["data", "data.zip"])
def test_usual_layouts_are_read(tmp_path, pattern, splits, sizes, path):
    places = [
        pattern.format(split=split, label=label) for split in splits for label in ("car", "bus")
    ]
    fill(tmp_path / "data", *places, "__MACOSX/car", ".ipynb_checkpoints", "$RECYCLE.BIN/S-1")
    for stray in ("Thumbs.db", ".DS_Store", "._0.png", "0.png:Zone.Identifier"):
        (tmp_path / "data" / places[0] / stray).write_bytes(b"\0")
    (tmp_path / "data/README.txt").write_text("Photos")
    shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    dataset = load(tmp_path, path)
    assert [
        len(split or ()) for split in (dataset.train, dataset.validation, dataset.test)
    ] == sizes
    assert (classes(dataset), dataset.warnings) == (["bus", "car"], [])
    assert dataset.preprocessing.inputs[0].shape == [None, 3, 20, 31]


def test_a_class_may_be_called_train(tmp_path):
    fill(tmp_path / "data", "bus", "train")
    assert classes(load(tmp_path, "data")) == ["bus", "train"]


def test_a_folder_of_unlabelled_files_is_no_class_unless_the_job_lists_it(tmp_path):
    fill(tmp_path / "data", "train/neg", "train/pos", "train/unsup", "test/Unlabeled")
    dataset = load(tmp_path, "data")
    assert classes(dataset) == ["neg", "pos"]
    assert "20 files" in warnings(dataset)["files_left_out"]
    assert len(load(tmp_path, "data", classes=["neg", "pos", "unsup"]).train) == 24


def test_files_that_are_left_out_are_named(tmp_path):
    fill(tmp_path / "data", "train/a", "train/b", "test", count=5)
    (tmp_path / "data/train/a/photo.heic").write_bytes(b"")
    dataset = load(tmp_path, "data")
    assert dataset.test.origin == "cut_from_training"
    assert "test/0.png" in warnings(dataset)["files_left_out"]
    assert "train/a/photo.heic" in warnings(dataset)["files_left_out"]


def test_a_class_with_no_readable_file_is_named(tmp_path):
    fill(tmp_path / "data", "a", "b")
    (tmp_path / "data/c").mkdir()
    (tmp_path / "data/c/photo.heic").write_bytes(b"")
    assert "c/photo.heic" in warnings(load(tmp_path, "data"))["files_left_out"]


def test_an_array_may_lie_beside_the_classes(tmp_path):
    fill(tmp_path / "data", "a", "b")
    np.save(tmp_path / "data/mean.npy", np.zeros(3))
    assert classes(load(tmp_path, "data")) == ["a", "b"]


def test_photos_in_one_folder_are_told_the_layout(tmp_path):
    fill(tmp_path / "data", "images")
    assert "CLASS/FILE" in str(refusal(tmp_path, "data"))


def test_a_name_that_is_not_utf_8_can_be_stored(tmp_path):
    fill(tmp_path / "data", "caf\udce9", "tea")
    (tmp_path / "data/tea/th\udce9.heic").write_bytes(b"")
    dataset = load(tmp_path, "data")
    assert "caf" in dataset.preprocessing.model_dump_json()
    assert "tea/th" in dataset.warnings[0].model_dump_json()


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, "data/a", "elsewhere")
    (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/loop").symlink_to(tmp_path / "data")
    assert np.bincount(whole(tmp_path, "data").train.labels["output"]).tolist() == [10, 10]


def test_every_mode_and_rotation_gives_the_same_pixels(tmp_path):
    fill(tmp_path / "data", "a", "b", count=0)
    grey, folder = Image.fromarray(NOISE[..., 0]), tmp_path / "data/a"
    grey.save(tmp_path / "data/b/grey.BMP")
    for mode in ("RGB", "RGBA", "LA", "P", "CMYK"):
        grey.convert(mode).save(folder / f"{mode}.tiff")
    Image.fromarray(NOISE[..., 0].astype("uint16") * 257).save(folder / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    grey.transpose(Image.Transpose.ROTATE_90).save(folder / "sideways.png", exif=exif)
    batch = inputs(whole(tmp_path, "data", expects=model(3, 20, 31)).train)
    np.testing.assert_allclose(
        batch, np.broadcast_to(NOISE[..., 0] / 255, (8, 3, 20, 31)), rtol=1e-6
    )


@pytest.mark.parametrize("augmentation", [None, {"crop": True}])
@pytest.mark.parametrize("free", [0, 2**40], ids=["full disk", "cached"])
def test_the_steps_equal_pillow_by_hand(tmp_path, monkeypatch, augmentation, free):
    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    fill(tmp_path / "data", "a", "b")
    steps = ImageSteps(resize=13, crop=8, interpolation="bicubic", mean=[0.5], std=[0.25])
    dataset = whole(
        tmp_path, "data", expects=model(3, 8, 8, image=steps), augmentation=augmentation
    )
    small = Image.fromarray(NOISE).resize((20, 13), Image.Resampling.BICUBIC).crop((6, 2, 14, 10))
    expected = (np.asarray(small).transpose(2, 0, 1) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(inputs(dataset.train)[0], expected, atol=1e-6)
    names, split = read_unlabelled(tmp_path / "data/a/0.png", dataset.preprocessing, tmp_path)
    assert names == ["0.png"]
    np.testing.assert_allclose(inputs(split)[0], expected, atol=1e-6)


def test_epochs_do_not_decode_again(tmp_path):
    fill(tmp_path / "data", "a", "b")
    train = whole(tmp_path, "data").train
    shutil.rmtree(tmp_path / "data")
    np.testing.assert_allclose(inputs(train)[0], NOISE.transpose(2, 0, 1) / 255, rtol=1e-6)


def test_photos_of_mixed_sizes_get_a_default_size_and_a_warning(tmp_path):
    fill(tmp_path / "data", "a", "b", count=0)
    for place, size in (("a/0.jpg", (300, 200)), ("b/0.jpg", (150, 400))):
        Image.new("L", size).save(tmp_path / "data" / place)
    dataset = whole(tmp_path, "data")
    assert inputs(dataset.train).shape == (2, 1, 64, 64)
    assert "64x64" in warnings(dataset)["images_resized"]


@pytest.mark.parametrize("kept_bytes", [0, 200])
def test_an_unreadable_image_is_named_before_training(tmp_path, kept_bytes):
    fill(tmp_path / "data", "train/a", "train/b", "test/a")
    broken = tmp_path / "data/test/a/3.png"
    broken.write_bytes(broken.read_bytes()[:kept_bytes])
    assert "Cannot read the image test/a/3.png" in str(refusal(tmp_path, "data"))


@pytest.mark.parametrize(("limit", "value"), [("MAX_IMAGE_PIXELS", 619), ("MAX_FILES", 19)])
def test_limits_are_enforced(tmp_path, monkeypatch, limit, value):
    fill(tmp_path / "data", "a", "b")
    monkeypatch.setattr(limits, limit, value)
    assert refusal(tmp_path, "data").code == "limit_exceeded"


@pytest.mark.parametrize("places", [["."], ["train", "test"]])
def test_images_without_class_folders_are_refused(tmp_path, places):
    fill(tmp_path / "data", *places)
    assert "no folder for each class" in str(refusal(tmp_path, "data"))


@pytest.mark.parametrize(("rounding", "starts"), [("down", [5, 4, 5]), ("even", [6, 4, 5])])
def test_a_crop_with_unequal_margins_starts_where_its_library_would(rounding, starts):
    steps = ImageSteps(crop=(1, 4), crop_rounding=rounding)
    for width, start in zip((15, 13, 14), starts, strict=True):
        row = np.arange(width).reshape(1, 1, 1, -1)
        assert Framing.of((1, 4), steps, None)(row, None).min() == start
        assert Placement.of((1, width), steps, (1, 4)).corner == (0, -start)


@pytest.mark.parametrize(
    ("places", "sizes"),
    [
        (["valid", "invalid"], [16, 2, 2]),
        (["flask", "jar", "test_tube", "train"], [32, 4, 4]),
        (["train", "val"], [10, 10, 0]),
        (["images", "val", "test"], [10, 10, 10]),
        (["train/bus", "train/train", "val/bus", "val/train"], [20, 20, 0]),
    ],
)
def test_with_no_need_of_labels_a_class_is_still_no_split(tmp_path, places, sizes):
    fill(tmp_path / "data", *places)
    dataset = load(tmp_path, "data", metrics=("agreement",))
    assert [len(at or ()) for at in (dataset.train, dataset.validation, dataset.test)] == sizes


def test_a_check_takes_no_files_for_copies_by_their_names_alone(tmp_path):
    fill(tmp_path, "one/car", "one/bus", "other/car", "other/bus")
    dataset = load(tmp_path, "one", validation={"path": "other"}, quick=True)
    assert "repeated_rows" not in warnings(dataset)


def test_turned_photos_are_sized_upright(tmp_path):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    fill(tmp_path / "data", "car", "bus")
    for file in (tmp_path / "data").rglob("*.png"):
        Image.open(file).copy().save(file, exif=tags)
    assert inputs(load(tmp_path, "data").train).shape[2:] == (31, 20)


@pytest.mark.parametrize("names", [("TrainData", "ValidationData"), ("train2017", "val2017")])
@pytest.mark.parametrize("metrics", [(), ("agreement",)])
def test_a_split_may_be_named_in_one_word(tmp_path, names, metrics):
    fill(tmp_path / "data", *(f"{name}/{label}" for name in names for label in ("car", "bus")))
    dataset = load(tmp_path, "data", metrics=metrics)
    assert (len(dataset.train), len(dataset.validation)) == (20, 20)


def test_a_split_of_an_unknown_name_is_not_taken_for_a_class(tmp_path):
    fill(tmp_path / "data", "train/car", "train/bus", "holdout/car", "holdout/bus")
    assert "hold the same folders" in str(refusal(tmp_path, "data"))
    assert len(load(tmp_path, "data", classes=["train", "holdout"]).train) == 32


def test_with_no_need_of_labels_a_flat_split_stays_held_out_and_other_photos_are_named(tmp_path):
    fill(tmp_path / "data", "train/car", "train/bus", "val")
    (tmp_path / "data/val/phone.heic").write_bytes(b"")
    dataset = load(tmp_path, "data", metrics=("agreement",))
    assert (len(dataset.train), len(dataset.validation)) == (20, 10)
    assert "phone.heic" in warnings(dataset)["files_left_out"]


def test_blue_first_is_refused_where_opacity_would_come_first(tmp_path):
    fill(tmp_path / "data", "car", "bus")
    refused = refusal(
        tmp_path, "data", expects=model(4, 8, 8), preprocessing={"channel_order": "bgr"}
    )
    assert refused.field == "dataset.preprocessing.channel_order"


def test_a_class_whose_name_only_holds_a_splits_is_a_class(tmp_path):
    fill(tmp_path / "data", "FreightTrain", "PassengerTrain")
    assert classes(load(tmp_path, "data")) == ["FreightTrain", "PassengerTrain"]


@pytest.mark.parametrize("kind", IMAGE_FORMATS)
def test_a_turned_images_stated_size_is_that_of_its_pixels(tmp_path, kind):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (30, 20)).save(tmp_path / "photo", kind, exif=tags)
    assert upright_size(tmp_path, "photo") == upright(tmp_path / "photo", "", "RGB").size[::-1]
