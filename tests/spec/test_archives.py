import stat
import zipfile

import pytest

from prunery.spec import limits
from prunery.spec.archives import unpack
from prunery.spec.errors import InputError


def zipped(folder, members):
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "data.zip"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_windows_separators_and_unflagged_utf8_names_are_understood(tmp_path):
    archive = zipped(tmp_path, {"a\\b.txt": "1", "QQQQQQ/c.txt": "2", "empty/": ""})
    archive.write_bytes(archive.read_bytes().replace(b"QQQQQQ", "кот".encode()))
    unpack(archive, tmp_path / "out")
    assert contents(tmp_path / "out") == {"a/b.txt": "1", "кот/c.txt": "2"}


@pytest.mark.parametrize("name", ["../up.txt", "a/../../up.txt", "..\\up.txt", "C:/up.txt", None])
def test_a_path_that_leaves_the_folder_is_refused_before_anything_is_written(tmp_path, name):
    archive = zipped(tmp_path, {"fine.txt": "1", name or str(tmp_path / "up.txt"): "2"})
    with pytest.raises(InputError, match="leads out of its folder"):
        unpack(archive, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_link_is_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(InputError, match="'link' is a symbolic link"):
        unpack(zipped(tmp_path, {link: "data.zip"}), tmp_path / "out")


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_UNPACKED_BYTES", 200)])
def test_limits_hold_exactly(tmp_path, monkeypatch, limit, value):
    archive = zipped(tmp_path, {"a": "x" * 100, "b": "x" * 100})
    monkeypatch.setattr(limits, limit, value - 1)
    with pytest.raises(InputError) as raised:
        unpack(archive, tmp_path / "out")
    assert raised.value.code == "limit_exceeded"
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr(limits, limit, value)
    unpack(archive, tmp_path / "out")
    assert set(contents(tmp_path / "out")) == {"a", "b"}


def test_a_cut_off_download_is_named(tmp_path):
    archive = zipped(tmp_path, {"a": "x" * 100})
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"Cannot unpack data\.zip"):
        unpack(archive, tmp_path / "out")
