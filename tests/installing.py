"""`make test-install`: install Prunery as a user would, outside the checkout, and use it.

It makes several environments and needs the package index, so it is not part of the test suite.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import numpy as np

from tests.service.running import eventually, free_port

ROOT = Path(__file__).parents[1]
EXTRAS = "hub,timm,sound,mlflow,onnxruntime,s3"
JOB = {
    "model": {"builtin": "resnet8"},
    "dataset": {"builtin": "digits"},
    "training": {"epochs": 4},
    "search": {"maximal_compression_rate": 0.5, "initial_compression_rate_step": 0.4},
    "compression": {"precision": "f32"},
}
RUNTIMES = {
    "openvino": "import openvino as ov; y = ov.Core().compile_model('model.xml', 'CPU', "
    "{'INFERENCE_PRECISION_HINT': 'f32'})(x)[0]",
    "onnxruntime": "import onnxruntime; s = onnxruntime.InferenceSession('model.onnx'); "
    "y = s.run(None, {s.get_inputs()[0].name: x})[0]",
    "torch": "import torch; "
    "y = torch.export.load('model.pt2').module()(torch.from_numpy(x)).detach().numpy()",
}


def environment(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin/pip", "install", "--quiet", "--no-compile", *requirements]
    subprocess.run(install, check=True, cwd=folder)
    return folder / "bin"


def serve_and_finish_a_job(bin_folder, folder):
    folder.mkdir()
    (folder / "job.json").write_text(json.dumps(JOB))
    port, program = free_port(), bin_folder / "prunery"
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([program, "serve", "--port", str(port)], cwd=folder) as server:
        try:
            jobs = [program, "jobs", "--url", url]
            eventually(lambda: subprocess.run(jobs, capture_output=True).returncode == 0)
            submit = [program, "submit", "job.json", "--url", url, "--wait", "--out", "result"]
            job = json.loads(subprocess.check_output([*submit, "--json"], cwd=folder))
            with httpx.Client(base_url=url, trust_env=False) as http:
                for page in ("/", "/jobs/new", f"/jobs/{job['id']}", "/docs"):
                    html = http.get(page).raise_for_status().text
                    for asset in re.findall(r'"(/[^"]+\.(?:js|css))[?"]', html):
                        http.get(asset).raise_for_status()
        finally:
            server.terminate()
    report = job["report"]
    assert report["outcome"] == "compressed"
    assert report["files"].keys() >= {"model.onnx", "model.pt2"}
    print(f"{folder.name}: compressed, with torch {report['versions']['torch']}", flush=True)
    return folder / "result"


def run_with_only_their_runtimes(result, scratch, pins):
    np.save(result / "x.npy", np.random.default_rng(0).random((5, 1, 8, 8), np.float32))
    answers = []
    for runtime, code in RUNTIMES.items():
        python = environment(scratch / runtime, *pins, runtime, "numpy") / "python"
        script = f"import numpy; x = numpy.load('x.npy'); {code}; numpy.save('y.npy', y)"
        subprocess.run([python, "-c", script], check=True, cwd=result)
        answers.append(np.load(result / "y.npy"))
        np.testing.assert_allclose(answers[-1], answers[0], atol=1e-3)
        print(f"{runtime} alone: the same answers", flush=True)


def main():
    pins = ["--constraint", ROOT / "constraints.txt"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        subprocess.run([sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True)
        (wheel,) = scratch.glob("*.whl")
        for name, requirements in {
            "wheel-pinned": [*pins, wheel],
            "git-pinned-extras": [*pins, f"prunery[{EXTRAS}] @ git+file://localhost{ROOT}"],
            "git-newest": [f"git+{ROOT.as_uri()}"],
            "wheel-newest-extras": [f"{wheel}[{EXTRAS}]"],
        }.items():
            with tempfile.TemporaryDirectory() as home:
                installed = environment(Path(home), *requirements)
                result = serve_and_finish_a_job(installed, scratch / name)
            if name == "wheel-pinned":
                run_with_only_their_runtimes(result, scratch, pins)


if __name__ == "__main__":
    main()
