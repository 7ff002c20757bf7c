import numpy as np
import pytest

from prunery.spec.preprocessing import Expectations
from tests.data.loaded import classes, warnings, whole

HUB = Expectations(classes=["NEGATIVE", "POSITIVE"])


@pytest.mark.parametrize(
    ("labels", "options", "expected", "indices"),
    [
        (["10", "9", "-1"], {}, ["-1", "9", "10"], [2, 1, 0]),
        ([2.0, 1.0], {}, ["1", "2"], [1, 0]),
        ([b"dog", b"cat"], {}, ["cat", "dog"], [1, 0]),
        ([[0, 0, 1], [1, 0, 0]], {}, ["0", "1", "2"], [2, 0]),
        (["cat", "Dog"], {"classes": ["dog", "fox", "cat"]}, ["dog", "fox", "cat"], [2, 0]),
        (["a", "A"], {"classes": ["A", "a"]}, ["A", "a"], [1, 0]),
        ([1, 0], {"classes": ["no", "yes"]}, ["no", "yes"], [1, 0]),
        ([0, 3], {"expects": Expectations(output_widths=[4])}, ["0", "1", "2", "3"], [0, 3]),
        ([1, 2], {"expects": Expectations(output_widths=[2])}, ["1", "2"], [0, 1]),
        ([1, 0], {"expects": Expectations(output_widths=[1])}, ["0", "1"], [1, 0]),
        (
            [3, 5],
            {"expects": Expectations(classes=["3", "4", "5"], output_widths=[3])},
            ["3", "4", "5"],
            [0, 2],
        ),
        ([1, 0], {"expects": HUB}, HUB.classes, [1, 0]),
        (["positive", "negative"], {"expects": HUB}, HUB.classes, [1, 0]),
        (["ham", "spam"], {"expects": HUB}, ["ham", "spam"], [0, 1]),
        ([0, 1], {"expects": Expectations(classes=["a", "b", "c"])}, ["0", "1"], [0, 1]),
    ],
)
def test_labels_find_their_outputs(tmp_path, labels, options, expected, indices):
    np.savez(tmp_path / "data.npz", x=np.zeros((len(labels), 1)), y=labels)
    dataset = whole(tmp_path, "data.npz", **options)
    assert classes(dataset) == expected
    assert dataset.train.labels["output"].tolist() == indices
    assert dataset.train.labels["output"].dtype == np.int64


def test_spellings_of_one_label_are_merged_with_a_warning(tmp_path):
    np.savez(
        tmp_path / "data.npz", x=np.zeros((4, 1)), y=["Big cat", "big  cat ", "Big cat", "dog"]
    )
    dataset = whole(tmp_path, "data.npz")
    assert classes(dataset) == ["Big cat", "dog"]
    assert dataset.train.labels["output"].tolist() == [0, 0, 0, 1]
    assert "'big  cat'" in warnings(dataset)["labels_merged"]
