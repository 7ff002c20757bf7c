"""`make demo`: start a server, run the digits job on it over HTTP, and stop the server."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PRUNERY = [sys.executable, "-m", "prunery"]
JOB_FILE = Path(__file__).with_name("digits.yaml")
RESULT = "build/demo"
START_SECONDS = 120


def main() -> int:
    # The demo must not touch a database or a bucket that the user has set up for real work.
    environment = {key: v for key, v in os.environ.items() if not key.startswith("PRUNERY_")}
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with TemporaryDirectory(prefix="prunery-demo-") as scratch:
        log = Path(scratch, "server.log")
        print(f"Starting a server at {url}", flush=True)
        with log.open("wb") as output:
            serve = [*PRUNERY, "serve", "--port", str(port), "--data-dir", f"{scratch}/data"]
            server = subprocess.Popen(serve, env=environment, stdout=output, stderr=output)
        try:
            if not listens(server, port):
                print(f"The server did not start:\n{log.read_text()}", file=sys.stderr)
                return 1
            submit = [*PRUNERY, "submit", str(JOB_FILE), "--url", url, "--wait", "--out", RESULT]
            return subprocess.call(submit, env=environment)
        except KeyboardInterrupt:
            return 1
        finally:
            server.terminate()
            server.wait()
            print("Stopped the server.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.1)
    return False


if __name__ == "__main__":
    sys.exit(main())
