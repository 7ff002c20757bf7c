import os
from zipfile import ZipFile

import pytest

from prunery.client.packing import pack
from prunery.spec.errors import InputError


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def packed(folder):
    archive = folder.with_suffix(".zip")
    pack(folder, archive)
    return archive


def test_the_same_files_give_the_same_bytes(tmp_path):
    names = ["bees/1.png", "ants/2.png", "ants/é.png"]
    first = fill(tmp_path / "first", names)
    second = fill(tmp_path / "second", [*reversed(names), ".DS_Store", ".git/HEAD"])
    os.utime(second / names[0], (0, 0))
    (second / names[1]).chmod(0o700)

    assert packed(first).read_bytes() == packed(second).read_bytes()
    with ZipFile(packed(first)) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == {
            name: name for name in names
        }


def test_a_hub_snapshot_brings_its_linked_weights_once(tmp_path):
    blobs = fill(tmp_path / "blobs", ["abc"])
    snapshot = fill(tmp_path / "snapshot", ["config.json", "pytorch_model.bin", "tf_model.h5"])
    (snapshot / "model.safetensors").symlink_to(blobs / "abc")

    with ZipFile(packed(snapshot)) as archive:
        assert archive.namelist() == ["config.json", "model.safetensors"]
        assert archive.read("model.safetensors") == b"abc"


def test_a_broken_link_is_named(tmp_path):
    photos = fill(tmp_path / "photos", ["ants/1.png"])
    (photos / "ants/link").symlink_to("absent")

    with pytest.raises(InputError, match="ants/link is a broken link"):
        packed(photos)


def test_what_a_local_job_would_not_read_is_not_sent(tmp_path):
    plain, littered = (fill(tmp_path / name, ["ants/1.png"]) for name in ("plain", "littered"))
    (littered / "ants/link").symlink_to("..")
    (littered / "ants/Thumbs.db").write_bytes(b"1")

    assert packed(littered).read_bytes() == packed(plain).read_bytes()


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no files"):
        packed(fill(tmp_path / "photos", [".hidden"]))
