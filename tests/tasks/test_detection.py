import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torch.nn import functional as F

import prunery
from prunery.data.images.objects import ObjectReader
from prunery.data.samples import Raw, Request, Samples
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.inference.boxes import distinct
from prunery.models.hub.heads import HUB_HEADS
from prunery.spec.budget import Allowance
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, OutputSpec
from prunery.tasks.detection import Detection
from tests.tasks.jobs import fitted, one_cut, pixel_network, read_images, save_image

NAMES = ["cat", "dog"]
RNG = np.random.default_rng(0)
# On images 32 wide and 16 high: a class and the corners of one cell of 8 by 8.
THINGS = [[]] + [
    [
        (int(RNG.integers(2)), 8 * x, 8 * y, 8 * x + 8, 8 * y + 8)
        for x, y in {(at % 4, 0), (at % 3, 1)}
    ]
    for at in range(1, 40)
]


def picture(things):
    pixels = RNG.integers(40, size=(16, 32, 3))
    for label, left, top, right, bottom in things:
        pixels[top:bottom, left:right, label] = 255
    return pixels


def as_coco(folder, things, first=1):
    document = {
        "categories": [
            {"id": first + at, "name": name, "supercategory": "pets"}
            for at, name in enumerate(NAMES)
        ],
        "images": [
            {"id": at, "file_name": f"{at:02}.png", "width": 32, "height": 16}
            for at in range(len(things))
        ],
        "annotations": [
            {"image_id": at, "category_id": first + label, "bbox": [x, y, right - x, bottom - y]}
            for at, own in enumerate(things)
            for label, x, y, right, bottom in own
        ],
    }
    document["categories"] += [{"id": 0, "name": "pets", "supercategory": "none"}]
    (folder / "_annotations.coco.json").write_text(json.dumps(document))


def as_voc(folder, things):
    for at, own in enumerate(things):
        box = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"  # noqa: E501
        objects = "".join(box.format([*NAMES, "bird"][label], *corners) for label, *corners in own)
        (folder / f"{at:02}.xml").write_text(f"<annotation>{objects}</annotation>")


def as_yolo(folder, things):
    (folder / "data.yaml").write_text("names: {0: cat, 1: dog}\n")
    (folder / "labels").mkdir()
    for at, own in enumerate(things):
        rows = [
            (c, (a + x) / 64, (b + y) / 32, (x - a) / 32, (y - b) / 16) for c, a, b, x, y in own
        ]
        if rows:
            (folder / f"labels/{at:02}.txt").write_text(
                "\r\n".join(" ".join(map(str, row)) for row in rows)
            )


def write(folder, form, things):
    for at, own in enumerate(things):
        save_image(folder / f"images/{at:02}.png", picture([each for each in own if each[0] < 2]))
    form(folder, things)
    return folder


def read(folder, **options):
    return read_images(folder, "detection", {"yolo": (6, 16)}, **options)


@pytest.mark.parametrize("form", [as_coco, as_voc, as_yolo])
def test_each_form_gives_the_same_boxes_within_the_letterbox(tmp_path, form):
    dataset = read(write(tmp_path, form, THINGS[:6]))
    assert dataset.preprocessing.outputs[0].classes == NAMES
    tables = dataset.train.targets(np.arange(6))["yolo"]
    assert [table.tolist() for table in tables] == [
        [[a / 2, b / 2 + 4, x / 2, y / 2 + 4, label, 0] for label, a, b, x, y in own]
        for own in THINGS[:6]
    ]
    assert (dataset.train.inputs(np.arange(1))[0][0, :, :4] == np.float32(114) / 255).all()


@pytest.mark.parametrize("form", [as_coco, as_voc, as_yolo])
def test_a_box_outside_its_image_a_missing_image_and_an_unknown_class_are_named(tmp_path, form):
    with pytest.raises(InputError, match=r"not within images/01\.png"):
        read(write(tmp_path / "outside", form, [THINGS[1], [(0, 30, 0, 50, 8)]]))
    with pytest.raises(InputError, match="class"):
        read(write(tmp_path / "class", form, [THINGS[1], [(2, 0, 0, 8, 8)]]), classes=NAMES)
    (write(tmp_path / "missing", form, THINGS[:3]) / "images/02.png").unlink()
    with pytest.raises(InputError, match=r"02\.(png, which is not there|\w+ has no image)"):
        read(tmp_path / "missing")


def test_sizes_written_as_text_and_a_name_spelt_two_ways_are_understood(tmp_path):
    coco, voc = (write(tmp_path / at.__name__, at, THINGS[:6]) for at in (as_coco, as_voc))
    file = coco / "_annotations.coco.json"
    file.write_text(file.read_text().replace('"width": 32', '"width": "32"'))
    for at, file in enumerate(sorted(voc.glob("*.xml"))):
        spelling = ["ch\u00e2t", "cha\u0302t"][at % 2]
        file.write_text(file.read_text().replace("cat", spelling), encoding="utf-8")

    assert read(coco).preprocessing.outputs[0].classes == NAMES
    assert read(voc).preprocessing.outputs[0].classes == ["ch\u00e2t", "dog"]


def test_map_is_that_of_pycocotools():
    rng, true, found = np.random.default_rng(0), [], []
    for count in rng.integers(6, size=30):
        corners = rng.uniform(0, 60, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(10, 40, (count, 2))])
        true.append(np.column_stack([boxes, rng.integers(3, size=count), rng.random(count) < 0.15]))
        guesses = np.vstack([boxes.repeat(3, 0), [[0, 0, 30, 30]]])
        guesses += rng.normal(0, 2, guesses.shape)
        found.append(distinct(guesses, rng.random((len(guesses), 3)), 0.3))

    def listed(tables, key):
        return [
            {
                "image_id": at,
                "category_id": int(row[4]),
                "bbox": [*row[:2], *(row[2:4] - row[:2])],
                key: row[5],
            }
            for at, table in enumerate(tables)
            for row in table
        ]

    coco = COCO()
    coco.dataset = {
        "images": [{"id": at} for at in range(30)],
        "categories": [{"id": at} for at in range(3)],
        "annotations": [
            each | {"id": at, "area": 1} for at, each in enumerate(listed(true, "iscrowd"), 1)
        ],
    }
    coco.createIndex()
    theirs = COCOeval(coco, coco.loadRes(listed(found, "score")), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()

    spec = OutputSpec(name="y", kind="yolo", classes=["a", "b", "c"])
    metrics = Detection([spec]).metrics(Allowance(), spec, "budget")
    ours = [metrics[name].statistic(metrics[name].rows(found, true)) for name in ("map", "map_50")]
    assert ours == pytest.approx(theirs.stats[:2], abs=1e-6)
    assert 0.02 < ours[0] < ours[1] < 0.9


class Grid(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.cells, self.layout = pixel_network(6), layout
        centres = torch.cartesian_prod(torch.arange(4.0), torch.arange(4.0)).flip(1) * 4 + 2
        self.register_buffer("anchors", F.pad(centres, (0, 2), value=4))

    def forward(self, x):
        rows = self.cells(F.avg_pool2d(x, 4)).flatten(2).mT
        boxes, scores = self.anchors + 0.3 * rows[..., :4].tanh(), rows[..., 4:].sigmoid()
        if self.layout == "yolo":
            return torch.cat([boxes, scores], -1).mT
        halves = boxes[..., 2:] / 2
        return torch.cat([boxes[..., :2] - halves, boxes[..., :2] + halves], -1), scores


def trained(layout, folder):
    model, x = Grid(layout), torch.from_numpy(read(folder).train.inputs(np.arange(40))[0])
    small = F.avg_pool2d(x, 4)
    wanted = (small[:, :2] > 0.7).float()
    return fitted(
        model, lambda: F.binary_cross_entropy_with_logits(model.cells(small)[:, 4:], wanted)
    ), x


@pytest.mark.parametrize("layout", ["yolo", ["boxes", "scores"]])
def test_a_detector_is_cut_with_no_loss_and_predicts_in_the_original_pixels(tmp_path, layout):
    data = write(tmp_path / "data", as_yolo, THINGS)
    model, x = trained(layout, data)
    prunery.export_model(model, x[:2], tmp_path / "net.pt2", preprocessing={"mean": [0.0]})
    report, out = one_cut(
        tmp_path,
        {"path": tmp_path / "net.pt2", "outputs": layout},
        {"path": data, "validation": {"path": data}},
        budget={"metric": "map_50"},
        search={"mode": "early_exit", "finishing_epochs": 2},
    )
    assert report.compressed.macs < report.baseline.macs
    assert json.loads((out / "preprocessing.json").read_text())["image"]["letterbox"]
    assert min(report.baseline.validation, report.compressed.validation) > 0.95
    assert [row.name for row in report.classes] == NAMES
    assert verify(out, data, seconds=0.01).passed
    empty, first, *_ = predict(out, data)
    assert [row["label"] for row in empty.rows()] == [""]
    boxes = sorted(
        (box.y1 > 4, NAMES.index(box.label), box.x1, box.y1, box.x2, box.y2)
        for box in first.answers[0].boxes
    )
    assert np.allclose([box[1:] for box in boxes], sorted(THINGS[1], key=lambda at: at[2]), atol=1)


def test_compress_takes_torchvisions_targets(tmp_path):
    data = write(tmp_path, as_yolo, THINGS)
    model, x = trained(["boxes", "scores"], data)
    tables = map(torch.from_numpy, read(data).train.targets(np.arange(40))["yolo"])
    batches = [(x, [{"boxes": table[:, :4], "labels": table[:, 4].long()} for table in tables])]
    report = prunery.compress(
        model,
        x[:1],
        task="detection",
        train_loader=batches,
        validation_loader=batches,
        budget={"metric": "map_50"},
        search={"mode": "early_exit"},
        compression={"precision": "f32"},
    ).report
    assert report.compressed.validation > 0.95


@pytest.mark.parametrize(
    "names", ["Train Validation", "autosplit_train autosplit_val", "train2017 val2017"]
)
def test_lists_of_each_splits_images_are_not_taken_for_boxes(tmp_path, names):
    write(tmp_path, as_yolo, THINGS)
    for name, own in zip(names.split(), (range(25), range(25, 40)), strict=True):
        (tmp_path / f"{name}.txt").write_text("".join(f"./images/{at:02}.png\n" for at in own))
    (tmp_path / "train_val.txt").write_text("".join(f"{at:02}\n" for at in range(40)))
    dataset = read(tmp_path, validation=None)
    assert (len(dataset.train), len(dataset.validation)) == (25, 15)


def test_a_list_of_classes_is_read_in_the_jobs_encoding(tmp_path):
    (write(tmp_path, as_yolo, THINGS[:6]) / "data.yaml").unlink()
    (tmp_path / "classes.txt").write_text("ch\u00e2t\ndog", encoding="cp1252")
    assert read(tmp_path, encoding="cp1252").preprocessing.outputs[0].classes[0] == "ch\u00e2t"


def test_a_job_cannot_list_fewer_classes_than_a_hub_detector_has(tmp_path):
    expects = Expectations(output_names=["boxes", "scores"], classes=[*NAMES, "bird"])
    source = DatasetSource(path=".", classes=NAMES)
    request = Request(source, expects, {"boxes": "boxes", "scores": "scores"}, tmp_path)
    with pytest.raises(InputError, match="has 3 classes, but there are 2"):
        ObjectReader().outputs(Samples(Raw(), {}), request)


@pytest.mark.parametrize(
    ("classifier", "scores"),
    [
        (nn.Linear(8, 4), "softmax"),
        (nn.Sequential(nn.Linear(8, 2), nn.Linear(2, 4)), "softmax"),
        (nn.Linear(8, 3), "sigmoid"),
    ],
    ids=["detr", "yolos", "conditional_detr"],
)
def test_only_a_head_with_a_class_for_no_object_gets_a_softmax(tmp_path, classifier, scores):
    module = SimpleNamespace(
        class_labels_classifier=classifier, config=SimpleNamespace(num_labels=3)
    )
    (head,) = (each for each in HUB_HEADS if each.task == "detection")
    assert head.derivation(tmp_path, module) == ["corners", scores]


def test_images_whose_folder_has_no_labels_are_not_taken_for_empty(tmp_path):
    write(tmp_path, as_yolo, THINGS[:6])
    save_image(tmp_path / "images/more/99.png", picture(THINGS[7]))
    dataset = read(tmp_path)
    assert len(dataset.train) == 6
    assert any("99.png" in each.message for each in dataset.warnings)


@pytest.mark.parametrize("form", [as_coco, as_voc, as_yolo])
def test_an_image_is_found_however_its_accent_was_saved(tmp_path, form):
    write(tmp_path, form, THINGS[:6])
    for file in list(tmp_path.rglob("01.*")):
        file.rename(file.with_stem("cafe\u0301" if file.suffix == ".png" else "caf\u00e9"))
    for file in tmp_path.glob("*.json"):
        file.write_text(file.read_text().replace("01.png", "caf\\u00e9.png"))

    tables = read(tmp_path).train.targets(np.arange(6))["yolo"]
    assert sum(map(len, tables)) == sum(map(len, THINGS[:6]))


def test_a_list_of_classes_and_a_note_hold_no_boxes(tmp_path):
    (write(tmp_path, as_yolo, THINGS[:6]) / "label_colors.txt").write_text("cat\ndog\n")
    (tmp_path / "README.roboflow.txt").write_text("Pets")
    assert len(read(tmp_path).train) == 6


def test_coco_finds_images_that_were_split_afresh_within_another_folder(tmp_path):
    for split, things in {"train": THINGS[:6], "valid": THINGS[6:9]}.items():
        write(tmp_path / "training_data" / split, as_coco, things)
    file = tmp_path / "training_data/valid/_annotations.coco.json"
    file.write_text(file.read_text().replace('"01.png', '"training_data/01.png'))

    dataset = read(tmp_path, validation=None)
    assert (len(dataset.train), len(dataset.validation)) == (6, 3)


def test_classes_that_differ_only_by_case_stay_apart(tmp_path):
    file = write(tmp_path, as_coco, THINGS[:6]) / "_annotations.coco.json"
    file.write_text(file.read_text().replace('"cat"', '"A"').replace('"dog"', '"a"'))

    tables = read(tmp_path).train.targets(np.arange(6))["yolo"]
    assert [list(each[:, 4]) for each in tables] == [[at[0] for at in own] for own in THINGS[:6]]
