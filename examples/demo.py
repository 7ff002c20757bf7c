"""`make demo`: start a server, run the digits job on it over HTTP, and stop the server."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import prunery
from prunery.client import ServerError

PRUNERY = [sys.executable, "-m", "prunery"]
JOB_FILE = Path(__file__).with_name("digits.yaml")
RESULT = "build/demo"
START_SECONDS = 120


def main() -> int:
    # The demo must not touch a database or a bucket that the user has set up for real work.
    for name in [name for name in os.environ if name.startswith("PRUNERY_")]:
        del os.environ[name]
    # Threads that wait for each other after every tiny batch crawl on a busy machine.
    os.environ["PRUNERY_THREADS"] = "1"
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with TemporaryDirectory(prefix="prunery-demo-") as scratch:
        log = Path(scratch, "server.log")
        print(f"Starting a server at {url}", flush=True)
        with log.open("wb") as output:
            serve = [*PRUNERY, "serve", "--port", str(port), "--data-dir", f"{scratch}/data"]
            server = subprocess.Popen(serve, stdout=output, stderr=output)
        try:
            if not is_ready(server, url):
                print(f"The server did not start:\n{log.read_text()}", file=sys.stderr)
                return 1
            submit = [*PRUNERY, "submit", str(JOB_FILE), "--url", url, "--wait", "--out", RESULT]
            return subprocess.call(submit)
        except KeyboardInterrupt:
            return 1
        finally:
            server.terminate()
            server.wait()
            print("Stopped the server.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_ready(server: subprocess.Popen[bytes], url: str) -> bool:
    """Wait until the server answers and its worker has joined."""
    deadline = time.monotonic() + START_SECONDS
    with prunery.Client(url, patience_seconds=0) as client:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(ServerError):
                if any(worker.alive for worker in client.workers()):
                    return True
            time.sleep(0.2)
    return False


if __name__ == "__main__":
    sys.exit(main())
