from pathlib import Path

import pytest

from prunery import InputError
from prunery.reporting.result_folder import checksums, delivering
from tests.reporting.samples import sample_report


def deliver(out, *names, listed=True):
    with delivering(out) as staging:
        for name in names:
            (staging / name).write_text(f"{name} of {len(names)} files")
        files = {"files": {"model.xml": "f32"}, "checksums": None}
        report = sample_report(**{"checksums": checksums(staging, names)} if listed else files)
        (staging / "report.json").write_text(report.model_dump_json())


def names_in(folder):
    return {file.name for file in folder.iterdir()}


@pytest.mark.parametrize("listed", [True, False], ids=["by checksum", "of 0.1"])
def test_an_earlier_result_goes_whole_and_other_files_stay(tmp_path, listed):
    deliver(tmp_path, "model.xml", "baseline_preprocessing.json", listed=listed)
    (tmp_path / "notes.txt").touch()
    deliver(tmp_path, "model.bin")

    assert names_in(tmp_path) == {"model.bin", "report.json", "notes.txt"}


@pytest.mark.parametrize(
    ("name", "listed"), [("model.xml", True), ("model.pt2", True), ("model.pt2", False)]
)
def test_a_file_that_the_user_changed_or_added_since_is_kept(tmp_path, name, listed):
    deliver(tmp_path, "model.xml", listed=listed)
    (tmp_path / name).write_text("mine")

    with pytest.raises(InputError, match=name):
        deliver(tmp_path, "model.xml")
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_that_arrives_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match=r"model\.onnx"), delivering(tmp_path) as staging:
        (staging / "model.onnx").write_text("ours")
        (tmp_path / "model.onnx").write_text("mine")

    assert (tmp_path / "model.onnx").read_text() == "mine"


def test_a_delivery_that_was_killed_can_be_repeated(tmp_path, monkeypatch):
    def replace_all_but_the_report(file, target):
        if file.name == "report.json":
            raise KeyboardInterrupt
        file.rename(target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_all_but_the_report)
        deliver(tmp_path, "model.xml", "model.onnx")
    deliver(tmp_path, "model.xml")

    assert names_in(tmp_path) == {"model.xml", "report.json"}
