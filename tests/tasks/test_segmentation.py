import numpy as np
import pytest
import torch
import transformers as hub
from PIL import Image
from sklearn.metrics import jaccard_score
from torch.nn import functional as F

import prunery
from prunery.data.raw import read_labelled
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.jobs.from_files import load_workload
from prunery.models.pt2.embedded import Embedded
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from tests.tasks.jobs import fitted, one_cut, pixel_network, read_images, save_image

COLOURS = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0)], np.uint8)
MASKS = np.random.default_rng(0).integers(3, size=(60, 4, 4)).repeat(4, 1).repeat(4, 2)
IMAGES = (COLOURS[MASKS] + np.random.default_rng(1).integers(120, size=(60, 16, 16, 3))).astype(
    "u1"
)
INPUTS = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255


def palette(mask):
    (image := Image.fromarray(mask.astype("u1"))).putpalette([9, 9, 9, 200, 0, 0, 0, 0, 200])
    return image


def write(folder, image="images/{}.png", mask="masks/{}.png", form=lambda mask: mask, count=3):
    for at in range(count):
        save_image(folder / image.format(f"{at:02}"), IMAGES[at])
        save_image(folder / mask.format(f"{at:02}"), form(MASKS[at]))
    return folder


def masks_in(folder, count=3, **options):
    train = read_images(folder, "segmentation", {"logits": (count, 16, 16)}, **options).train
    return train.targets(np.arange(len(train)))["logits"]


@pytest.mark.parametrize(
    "way",
    [
        {},
        {"form": palette},
        {"form": lambda mask: COLOURS[mask]},
        {"form": lambda mask: mask[..., None].repeat(3, 2)},
        {"image": "JPEGImages/{}.JPG", "mask": "SegmentationClass/{}.png"},
        {"image": "train/{}.png", "mask": "trainannot/{}.png"},
        {"image": "set/{}.jpg", "mask": "set/{}_mask.png"},
    ],
)
def test_masks_as_tools_save_them_give_the_same_classes(tmp_path, way):
    assert (masks_in(write(tmp_path, **way)) == MASKS[:3]).all()


def test_colours_get_their_classes_from_a_legend_or_from_the_job(tmp_path):
    write(tmp_path, form=lambda mask: np.array([(1, 2, 3), (9, 8, 7), (255, 0, 255)])[mask])
    with pytest.raises(InputError, match=r"00\.png has the colour #010203"):
        masks_in(tmp_path)
    named = ["sky #010203", "road #090807", "car #ff00ff"]
    assert (masks_in(tmp_path, classes=named) == MASKS[:3]).all()
    (tmp_path / "labelmap.txt").write_text("# label\nsky:1,2,3::\nroad:9,8,7::\ncar:255,0,255::\n")
    assert (masks_in(tmp_path) == MASKS[:3]).all()
    (tmp_path / "labelmap.txt").unlink()
    (tmp_path / "class_dict.csv").write_text("B;G;R;Name\n3;2;1;sky\n7;8;9;road\n255;0;255;car\n")
    assert (masks_in(tmp_path) == MASKS[:3]).all()


def test_white_is_the_second_of_two_classes_and_otherwise_not_scored(tmp_path):
    write(tmp_path, form=lambda mask: 255 * (mask > 0))
    assert (masks_in(tmp_path, count=1) == (MASKS[:3] > 0)).all()
    assert (masks_in(tmp_path) == -100 * (MASKS[:3] > 0)).all()


@pytest.mark.parametrize(
    ("file", "mask", "words"),
    [
        ("01", np.zeros((8, 16)), "masks/01.png is 16x8, but its image"),
        ("01", np.full((16, 16), 7), "masks/01.png has the value 7"),
        ("99", MASKS[0], "masks/99.png has no image"),
    ],
)
def test_a_bad_mask_is_named(tmp_path, file, mask, words):
    save_image(write(tmp_path) / f"masks/{file}.png", mask)
    with pytest.raises(InputError, match=words):
        masks_in(tmp_path)


def test_a_mask_is_resized_and_moved_with_its_image(tmp_path):
    for at in range(8):
        save_image(tmp_path / f"images/{at}.png", COLOURS[MASKS[at]] + 1)
        save_image(tmp_path / f"masks/{at}.png", MASKS[at])
    options = {
        "augmentation": {"flip": True, "crop": True},
        "preprocessing": {"interpolation": "nearest"},
    }
    train = read_images(tmp_path, "segmentation", {"logits": (3, 8, 8)}, 8, **options).train
    rows, rng = np.arange(8), np.random.default_rng(0)
    masks = train.targets(rows, rng)["logits"]
    pixels = (255 * train.inputs(rows, rng)[0].transpose(0, 2, 3, 1)).round()
    assert (masks != train.targets(rows)["logits"]).any()
    assert (pixels == np.where(masks[..., None] < 0, 0, COLOURS[masks.clip(0)] + 1)).all()


@pytest.fixture(scope="module")
def model():
    network = pixel_network(3)
    return fitted(network, lambda: F.cross_entropy(network(INPUTS), torch.from_numpy(MASKS)), 40)


@pytest.mark.parametrize("form", ["files", "arrays"])
def test_a_job_scores_as_scikit_learn_does_and_predicts_masks(tmp_path, model, form):
    prunery.export_model(model, INPUTS[:2], tmp_path / "net.pt2", classes=["a", "b", "c"])
    data = write(tmp_path / "data", count=60)
    if form == "arrays":
        np.savez(data := tmp_path / "data.npz", x=IMAGES, y=MASKS)
    dataset = {"path": data, "validation": {"path": data}, "test": {"path": data}}
    also = [{"metric": "dice", "class": "b", "maximal_relative_accuracy_degradation": 50}]
    report, out = one_cut(
        tmp_path,
        {"path": tmp_path / "net.pt2"},
        dataset,
        task="segmentation",
        budget={"also": also},
        compression={"precision": "f32", "initial_rate": 0.85, "target_rate": 0.85},
    )
    ious = jaccard_score(MASKS.ravel(), model(INPUTS).argmax(1).ravel(), average=None)
    assert (report.metric, report.baseline.validation) == ("mean_iou", pytest.approx(ious.mean()))
    assert report.budgets[1].baseline == pytest.approx(2 * ious[1] / (1 + ious[1]))
    assert report.test_drop.low < report.test_drop.value < report.test_drop.high
    assert ([row.name for row in report.classes], report.class_metric) == (["a", "b", "c"], "iou")
    assert "data:image/jpeg" in (out / "report.html").read_text()
    assert verify(out, data, seconds=0.01).budgets[0].compressed == report.compressed.validation

    save_image(tmp_path / "large.png", IMAGES[0].repeat(2, 0).repeat(3, 1))
    (answer,) = next(predict(out, tmp_path / "large.png")).answers
    assert (answer.mask.pixels() == MASKS[0].repeat(2, 0).repeat(3, 1)).mean() > 0.8


def save_segformer(folder, **options):
    sizes = {"hidden_sizes": [16], "depths": [1], "num_attention_heads": [1], "sr_ratios": [1]}
    config = hub.SegformerConfig(
        num_encoder_blocks=1, decoder_hidden_size=16, num_labels=3, **sizes
    )
    hub.SegformerForSemanticSegmentation(config).save_pretrained(folder)
    size = {"height": 16, "width": 16}
    hub.SegformerImageProcessorPil(size=size, **options).save_pretrained(folder)


def test_masks_count_from_one_where_the_models_processor_says_so(tmp_path):
    save_segformer(tmp_path / "model", do_reduce_labels=True)
    data = write(tmp_path / "data", count=30)
    job = parse_job({"model": {"path": "model"}, "dataset": {"path": "data"}})
    steps = load_workload(job, lambda at: tmp_path / at.path, tmp_path, "cpu", {}).preprocessing
    (first,) = read_labelled(data, steps, tmp_path).targets(np.arange(1))["logits"]
    assert (first == np.where(MASKS[0], MASKS[0] - 1, -100)).all()
    assert Embedded.of(steps).first_mask_value == 1


def test_a_hub_segmenter_with_a_small_map_needs_no_labels(tmp_path):
    save_segformer(tmp_path / "model")
    photos = write(tmp_path / "data", count=30) / "images"
    report, out = one_cut(tmp_path, {"path": tmp_path / "model"}, {"path": photos})
    assert (report.metric, report.baseline.validation) == ("agreement", pytest.approx(1, abs=0.01))
    assert next(predict(out, photos)).answers[0].mask.pixels().shape == (16, 16)


def test_compress_takes_the_task_and_its_result_predicts(tmp_path, model):
    batches = list(zip(INPUTS.split(10), torch.from_numpy(MASKS).split(10), strict=True))
    report = prunery.compress(
        model,
        INPUTS[:1],
        out=tmp_path / "out",
        task="segmentation",
        preprocessing={},
        classes=["a", "b", "c"],
        train_loader=batches,
        validation_loader=batches,
        budget={"maximal_relative_accuracy_degradation": 20},
        search={"mode": "early_exit"},
        compression={"precision": "f32"},
    ).report
    assert report.metric == "mean_iou"
    (answer,) = next(predict(tmp_path / "out", write(tmp_path) / "images")).answers
    assert list(answer.values) == ["share.a", "share.b", "share.c"]
    assert (answer.mask.pixels() == MASKS[0]).mean() > 0.8


def test_a_models_names_that_miss_a_class_draw_a_warning(tmp_path):
    write(tmp_path)
    dataset = read_images(tmp_path, "segmentation", {"logits": (3, 16, 16)}, own=["road", "sky"])
    assert "classes_not_used" in [each.code for each in dataset.warnings]


def test_arrays_are_refused_a_zoom_as_files_are(tmp_path):
    np.savez(data := tmp_path / "data.npz", x=IMAGES, y=MASKS)
    prunery.export_model(torch.nn.Conv2d(3, 3, 1), INPUTS[:2], tmp_path / "net.pt2")
    dataset = {"path": data, "preprocessing": {"zoom": 1.5}}
    with pytest.raises(prunery.InputError, match="cannot follow a zoom"):
        one_cut(tmp_path, {"path": tmp_path / "net.pt2"}, dataset, task="segmentation")
