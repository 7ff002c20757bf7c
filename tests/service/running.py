"""Real server and worker processes on loopback, for tests and benchmarks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

DIGITS = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
PATIENCE_SECONDS = 240

_REPOSITORY = Path(__file__).parents[2]
_SCRIPTED = [sys.executable, "-m", "tests.service.scripted"]
_SETTINGS = "from prunery.service.settings import load_settings"
_SERVE = (
    f"{_SETTINGS}; from prunery.service.server import serve; "
    "serve(load_settings(), port={port}, workers={workers})"
)
_WORK = f"{_SETTINGS}; from prunery.service.worker import work; work(load_settings())"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(answer, what="the condition", seconds=PATIENCE_SECONDS):
    """Call `answer` until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := answer()):
        assert time.monotonic() < deadline, f"Waited {seconds} seconds in vain for {what}."
        time.sleep(0.1)
    return value


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    """`prunery serve` in a folder of its own. Other keywords are settings, such as `max_queued`."""

    def __init__(self, folder, *, trainer="scripted", token=None, workers=1, env=None, **settings):
        self.folder, self.data_dir = Path(folder), Path(folder) / "data"
        self.log_file = self.folder / "server.log"
        self.port, self.token, self._workers = free_port(), token, workers
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False
        )
        self._settings = {"data_dir": self.data_dir, "api_token": token, "device": "cpu"} | settings
        if trainer == "scripted":
            self._settings["child_command"] = json.dumps(_SCRIPTED)
        self._env, self._started = env or {}, []
        self.code = _REPOSITORY
        """The checkout that the next start runs."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failure=None, *_):
        if failure is not None:
            print(self.log_file.read_text()[-10_000:], file=sys.stderr)
        self.http.close()
        for process in self._started:
            _kill_group(process)

    def start(self):
        """Start, or start again on the same port and data, and wait until the API answers."""
        self.process = self._launch(_SERVE.format(port=self.port, workers=self._workers), {})
        eventually(self._answers, "the server to start")

    def kill(self):
        """SIGKILL the API and its workers at once."""
        _kill_group(self.process)

    def terminate(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def add_worker(self, **settings):
        """Start `prunery worker` beside the server, and wait until it is listed."""
        process = self._launch(_WORK, settings)
        eventually(lambda: process.pid in [w["pid"] for w in self.items("/v1/workers")], "a worker")
        return process

    def submit(self, name=None, **sections):
        response = self.http.post("/v1/jobs", json={"name": name, **DIGITS, **sections})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def upload(self, kind, name, content):
        response = self.http.post(f"/v1/{kind}s", files={"file": (name, content)})
        assert response.status_code == 201, response.text
        return response.json()

    def job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").raise_for_status().json()

    def wait(self, job_id, until=None):
        """The job, once `until(job)` holds or, by default, once it has ended."""

        def reached():
            job = self.job(job_id)
            has_ended = job["status"] not in ("queued", "running")
            if until is None or until(job):
                return job if until or has_ended else None
            assert not has_ended, f"The job ended first: {job['status']}, {job['error']}"

        return eventually(reached, f"the job {job_id}")

    def wait_for_epochs(self, job_id, count):
        return self.wait(job_id, lambda job: job["progress"]["epochs"] >= count)

    def items(self, path, **query):
        """Every item of a list, through its cursors."""
        page = self.http.get(path, params=query).raise_for_status().json()
        return page["items"] + (
            self.items(path, **query | {"cursor": page["next"]}) if page["next"] else []
        )

    def worker_of(self, job_id):
        """The process of the worker that is running a job, if this object started it."""
        pids = [worker["pid"] for worker in self.items("/v1/workers") if worker["job"] == job_id]
        roots = [psutil.Process(root.pid) for root in self._started if root.poll() is None]
        own = [process for root in roots for process in (root, *root.children())]
        return next((p for p in own if p.pid in pids and not is_gone(p)), None)

    def child_of(self, job_id):
        worker = self.worker_of(job_id)
        return worker and next((p for p in worker.children() if not is_gone(p)), None)

    def strike(self, victim, job_id):
        """SIGKILL a job's `child`, `rank`, `worker` or the whole `server`. False if it has none."""
        process = self.child_of(job_id) if victim in ("child", "rank") else self.worker_of(job_id)
        if process and victim == "rank":
            with suppress(psutil.NoSuchProcess):
                process = next(iter(process.children()), None)
        if process is None:
            return False
        if victim == "server":
            self.kill()
            self.start()
            return True
        with suppress(psutil.NoSuchProcess):
            process.kill()
            return True
        return False

    def outcome(self, job_id):
        """All that an interrupted job must share with an unbroken one: everything but timings."""
        job = self.wait(job_id)
        assert job["status"] == "succeeded", job["error"]
        epochs = self.items(f"/v1/jobs/{job_id}/epochs")
        return {
            "steps": self.items(f"/v1/jobs/{job_id}/steps"),
            "epochs": [epoch | {"seconds": None} for epoch in epochs],
            "frontier": [point["step"] for point in self.items(f"/v1/jobs/{job_id}/frontier")],
            "progress": job["progress"],
            "reported_steps": job["report"]["steps"],
            "rate": job["compression_rate"],
            "weights": [
                file["sha256"]
                for file in self.items(f"/v1/jobs/{job_id}/artifacts")
                if file["name"] == "weights.safetensors"
            ],
        }

    def log_of(self, job_id):
        return [line["message"] for line in self.items(f"/v1/jobs/{job_id}/log")]

    def stored_files(self):
        return sorted(path for path in (self.data_dir / "files").rglob("*") if path.is_file())

    def _answers(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def _launch(self, program, settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PRUNERY_", "AWS_"))}
        own = {
            f"PRUNERY_{name.upper()}": str(value)
            for name, value in (self._settings | settings).items()
            if value is not None
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", program],
                env=inherited | own | self._env | {"PYTHONPATH": str(self.code)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                process_group=0,
            )
        self._started.append(process)
        return process


def _kill_group(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
