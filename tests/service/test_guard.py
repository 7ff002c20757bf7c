"""Who may ask, and what a job may read."""

import re
import time
from pathlib import Path

import pytest
import yaml

from prunery.service.server import serve
from prunery.service.settings import ServiceSettings, load_settings
from prunery.spec.errors import InputError
from tests.service.running import DIGITS

TOKEN = "correct-horse-battery"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
FOREIGN = [
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Origin": "http://localhost:3000"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site", "Origin": "http://localhost"},
]


def code_of(api, headers=None, **sections):
    return api.post("/v1/jobs", json=DIGITS | sections, headers=headers).json().get("code")


def test_with_a_token_every_path_but_two_needs_it(open_api):
    api = open_api(api_token=TOKEN)
    paths = api.get("/openapi.json", headers=BEARER).json()["paths"]
    routes = [(method, re.sub(r"{\w+}", "1", path)) for path in paths for method in paths[path]]
    others = ("/", "/docs", "/openapi.json", "/jobs/new", "/static/base.css", "/healthz/x")
    for method, path in routes + [("get", path) for path in others]:
        expected = 200 if path == "/healthz" else 401
        assert api.request(method, path).status_code == expected, path
    assert api.get("/sign-in").status_code == 200
    for wrong in (
        f"Bearer {TOKEN}x",
        f"Bearer {TOKEN[:-1]}",
        "Bearer",
        f"Basic {TOKEN}",
        b"Bearer \xe9",
    ):
        assert code_of(api, {"Authorization": wrong}) == "unauthorized"
    assert code_of(api, BEARER | {"Host": "prunery.example"}) is None


def test_a_browser_is_sent_to_sign_in_and_its_cookie_works_from_this_site_alone(open_api):
    api = open_api(api_token=TOKEN)
    page = api.get("/jobs/new?copy=1", headers={"Accept": "text/html"})
    assert (page.url.path, page.url.params["next"]) == ("/sign-in", "/jobs/new?copy=1")
    assert "set-cookie" not in api.post("/sign-in", data={"token": "wrong"}).headers
    cookie = api.post("/sign-in", data={"token": TOKEN}, follow_redirects=False).headers[
        "set-cookie"
    ]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert TOKEN not in cookie
    assert code_of(api, {"Origin": "http://localhost"}) is None
    for headers in FOREIGN:
        assert code_of(api, headers) == "cross_site_request"


def test_signing_out_ends_that_session_and_no_other(open_api):
    api, cookies = open_api(api_token=TOKEN), []
    for _ in range(2):
        api.post("/sign-in", data={"token": TOKEN}, follow_redirects=False)
        [(name, value)] = api.cookies.items()
        api.cookies.clear()
        cookies.append({"Cookie": f"{name}={value}"})
    api.post("/sign-out", headers=cookies[0], follow_redirects=False)

    assert [code_of(api, cookie) for cookie in cookies] == ["unauthorized", None]
    assert api.get("/", headers=cookies[0] | {"Accept": "text/html"}).url.path == "/sign-in"


def test_a_key_that_is_sent_twice_is_refused(api):
    body = '{"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"},\n"model": {"id": "1"}}'
    answer = api.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})

    assert "'model' is given twice, on lines 1 and 2" in answer.json()["detail"]


def test_a_cookie_cannot_be_altered_or_outlive_its_token_or_its_time(open_api, monkeypatch):
    api = open_api(api_token=TOKEN)
    api.post("/sign-in", data={"token": TOKEN}, follow_redirects=False)
    [(name, value)] = api.cookies.items()
    api.cookies.clear()
    assert code_of(api, {"Cookie": f"{name}={value}"}) is None
    assert code_of(api, {"Cookie": f"{name}=9{value}"}) == "unauthorized"
    assert code_of(open_api(api_token="another"), {"Cookie": f"{name}={value}"}) == "unauthorized"
    later = time.time() + 31 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert code_of(api, {"Cookie": f"{name}={value}"}) == "unauthorized"


def test_without_a_token_a_web_page_cannot_drive_the_server(open_api):
    api = open_api()
    for host in ("other.example", "localhost.other.example", "127.0.0.1.example", "192.0.2.1", "["):
        assert api.get("/v1/jobs", headers={"Host": host}).json()["code"] == "foreign_host"
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000"):
        assert api.get("/v1/jobs", headers={"Host": host}).status_code == 200
    for headers in FOREIGN:
        assert code_of(api, headers) == "cross_site_request"
    assert code_of(api, {"Authorization": "Bearer ", **FOREIGN[0]}) == "cross_site_request"
    assert api.get("/v1/jobs").json()["items"] == []
    assert api.get("/v1/jobs").headers["X-Frame-Options"] == "DENY"


def test_an_operator_can_share_a_server_without_a_token(open_api):
    api = open_api(allow_unauthenticated=True, allowed_hosts="Lab.example, gpu.example")
    for host, status in [("lab.example:8000", 200), ("192.0.2.1", 200), ("other.example", 403)]:
        assert api.get("/v1/jobs", headers={"Host": host}).status_code == status


def test_listening_beyond_loopback_needs_a_token_or_the_operators_word(tmp_path, monkeypatch):
    def refuse_to_bind(*_):
        raise OSError("reached the socket")

    monkeypatch.setattr("socket.socket.bind", refuse_to_bind)
    for settings, host, code in [
        ({}, "0.0.0.0", "token_required"),
        ({}, "", "token_required"),
        ({}, "::", "token_required"),
        ({}, "localhost", "address_unavailable"),
        ({"api_token": TOKEN}, "0.0.0.0", "address_unavailable"),
        ({"allow_unauthenticated": True}, "0.0.0.0", "address_unavailable"),
    ]:
        with pytest.raises(InputError) as refusal:
            serve(ServiceSettings(data_dir=tmp_path, **settings), host=host)
        assert refusal.value.code == code


def test_the_compose_file_does_not_start_without_a_token():
    compose = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_bytes())
    api = compose["services"]["api"]
    assert api["environment"]["PRUNERY_API_TOKEN"].startswith("${PRUNERY_API_TOKEN:?")
    assert "--allow-unauthenticated" not in api["command"]


def test_a_bad_setting_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("PRUNERY_API_TOKEN", "with a space")
    with pytest.raises(InputError, match="PRUNERY_API_TOKEN") as refusal:
        load_settings()
    assert "with a space" not in str(refusal.value)
    monkeypatch.setenv("PRUNERY_API_TOKEN", "")
    assert load_settings(path_root=None).api_token is None
    monkeypatch.setenv("PRUNERY_CHILD_COMMAND", "nice python")
    with pytest.raises(InputError, match="PRUNERY_CHILD_COMMAND: Give a JSON list"):
        load_settings()


def test_settings_reach_a_servers_workers_unchanged(monkeypatch):
    monkeypatch.setenv("PRUNERY_MAX_JOB_SECONDS", "inf")
    monkeypatch.setenv("PRUNERY_CHILD_COMMAND", '["nice", "python"]')
    settings = load_settings()
    assert settings.child_command == ["nice", "python"]
    assert ServiceSettings.model_validate_json(settings.model_dump_json()) == settings


def test_a_path_stays_below_the_root_with_links_resolved(open_api, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root-too"
    for folder in (root / "images" / "cat", root / "leaky" / "cat", root / "indirect", outside):
        folder.mkdir(parents=True)
        (folder / "a.csv").touch()
    (root / "out.csv").symlink_to(outside / "a.csv")
    (root / "leaky" / "cat" / "b.png").symlink_to(outside / "a.csv")
    (root / "indirect" / "all").symlink_to(root / "leaky")
    (root / "images" / "again").symlink_to(root / "images")
    (root / "loop").symlink_to(root / "loop")
    api = open_api(path_root=root)
    for path in ("images", "images/again/cat/a.csv", str(root / "images")):
        assert code_of(api, dataset={"path": path}) is None
    escapes = ("../root-too/a.csv", "../missing", str(outside), "out.csv", "leaky", "indirect")
    for path in escapes:
        assert code_of(api, dataset={"path": path}) == "path_not_allowed", path
    for path in ("missing", "loop", "a\0b", "x" * 1000, "http://localhost/a.csv"):
        assert code_of(api, dataset={"path": path}) == "path_not_found", path
    nested = {"train": {"path": "images"}, "test": {"path": "out.csv"}}
    assert code_of(api, dataset=nested) == "path_not_allowed"
    assert (
        code_of(api, model={"builtin": "mlp", "weights": {"path": "out.csv"}}) == "path_not_allowed"
    )
    checked = api.post("/v1/jobs/check", json=DIGITS | {"dataset": {"path": "out.csv"}})
    assert checked.json()["code"] == "path_not_allowed"
    assert code_of(open_api(), dataset={"path": str(root / "images")}) == "path_not_allowed"


def test_hub_takes_only_a_name_and_can_be_turned_off(open_api):
    api = open_api()
    assert code_of(api, model={"hub": "microsoft/resnet-50"}) is None
    for name in ("/models/a", "../a", "./a", "~/a", "a/b/c", "a..b", "http://localhost/a", "a\n"):
        assert code_of(api, model={"hub": name}) == "hub_not_allowed", name
    offline = open_api(allow_hub=False)
    assert code_of(offline, model={"hub": "microsoft/resnet-50"}) == "hub_not_allowed"


def test_a_request_has_a_size_whether_or_not_it_announces_it(open_api):
    api = open_api(max_request_bytes=200, max_upload_bytes=2000)
    assert code_of(api, name="x" * 200) == "request_too_large"
    assert api.post("/v1/models", files={"file": ("a", b"x" * 1000)}).status_code == 201
    announced = api.build_request("POST", "/v1/models", files={"file": ("a", b"x" * 3000)})
    kind = {"Content-Type": announced.headers["Content-Type"]}
    unannounced = api.build_request(
        "POST", "/v1/models", content=iter([announced.read()]), headers=kind
    )
    only_announced = api.build_request(
        "POST", "/v1/models", headers=kind | {"Content-Length": "3000"}
    )
    for request in (announced, unannounced, only_announced):
        response = api.send(request)
        assert response.status_code == 413
        assert "PRUNERY_MAX_UPLOAD_BYTES" in response.json()["detail"]
