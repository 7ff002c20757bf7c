import errno
import hashlib
import os
import random

import pytest

from tests.service.running import DIGITS

PART = b'--b\r\nContent-Disposition: form-data; name="%s"; filename="%s"\r\n\r\n%s\r\n'
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


def stored(api):
    folder = api.app.state.backend.settings.data_dir / "files"
    return [path for path in folder.rglob("*") if path.is_file()]


def upload(api, name="a.csv", content=b"x,y", kind="datasets"):
    return api.post(f"/v1/{kind}", files={"file": (name, content)}, data={"note": "passed over"})


def test_an_upload_is_stored_whole_found_by_its_digest_and_deleted(api):
    content = random.Random(0).randbytes(3_000_000)
    digest = hashlib.sha256(content).hexdigest()
    response = upload(api, "wein ü.csv", content)
    made = response.json()
    assert response.status_code == 201
    assert (made["name"], made["bytes"], made["sha256"]) == ("wein ü.csv", len(content), digest)
    assert [file.read_bytes() for file in stored(api)] == [content]
    assert api.get(f"/v1/datasets/{made['id']}").json() == made

    other = upload(api).json()
    assert api.get("/v1/datasets").json()["items"] == [other, made]
    assert api.get("/v1/datasets", params={"sha256": digest.upper()}).json()["items"] == [made]
    assert api.get("/v1/datasets", params={"name": "a.csv"}).json()["items"] == [other]
    assert api.get("/v1/models", params={"sha256": digest}).json()["items"] == []
    assert api.delete(f"/v1/models/{made['id']}").status_code == 404

    assert api.delete(f"/v1/datasets/{made['id']}").status_code == 204
    assert [file.name for file in stored(api)] == ["a.csv"]


def test_an_upload_that_a_live_job_needs_is_kept(api):
    weights = upload(api, "w.safetensors", kind="models").json()["id"]
    model = {"builtin": "mlp", "weights": {"id": weights}}
    job = api.post("/v1/jobs", json=DIGITS | {"model": model}).json()["id"]
    refused = api.delete(f"/v1/models/{weights}")
    assert (refused.status_code, job in refused.json()["detail"]) == (409, True)
    api.post(f"/v1/jobs/{job}/cancel")
    assert api.delete(f"/v1/models/{weights}").status_code == 204
    assert api.post(f"/v1/jobs/{job}/resume").json()["code"] == "upload_not_found"


def test_a_name_never_leaves_its_folder_and_keeps_its_ending(open_api):
    api = open_api()
    for given, kept in [
        ("../../../escape.csv", "escape.csv"),
        (r"C:\Users\me\table.xlsx", "table.xlsx"),
        ("..", "upload"),
        ("what?*[1].csv", "what__[1].csv"),
        ("é" * 300 + ".csv.gz", "é" * 76 + ".csv.gz"),
    ]:
        body = PART % (b"file", given.encode(), b"x") + b"--b--\r\n"
        made = api.post("/v1/datasets", content=body, headers=MULTIPART).json()
        assert [file.parts[-2:] for file in stored(api)] == [(made["id"], kept)]
        api.delete(f"/v1/datasets/{made['id']}")


def test_a_broken_upload_is_refused_and_leaves_nothing(open_api):
    api, large, end = open_api(), b"x" * 3_000_000, b"--b--\r\n"
    for body, headers, words in [
        (b"x,y", {}, "not multipart"),
        (b"--b\r\nno header\r\n", MULTIPART, "malformed"),
        (PART % (b"data", b"a.csv", b"x") + end, MULTIPART, "no named file"),
        (PART % (b"file", b"a.csv", b"") + end, MULTIPART, "empty"),
        (PART % (b"file", b"a.csv", large), MULTIPART, "middle of the file"),
        (PART % (b"file", b"a.csv", large) * 2 + end, MULTIPART, "several files"),
    ]:
        response = api.post("/v1/datasets", content=body, headers=headers)
        assert response.status_code == 422
        assert words in response.json()["detail"]
    assert stored(api) == api.get("/v1/datasets").json()["items"] == []


def test_a_full_disk_is_named_and_the_upload_works_afterwards(open_api):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    api = open_api()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", full)
        response = upload(api)
    assert (response.status_code, response.json()["code"], stored(api)) == (507, "disk_full", [])
    assert upload(api).status_code == 201


def test_storage_that_cannot_be_written_is_named(open_api, tmp_path):
    (tmp_path / "a-file").touch()
    response = upload(open_api(storage_url=str(tmp_path / "a-file")))
    assert (response.status_code, response.json()["code"]) == (503, "storage_unavailable")
