"""How each runtime's files are used: a few lines of Python, and a model server."""

import json
from dataclasses import dataclass, field

from prunery.spec.delivered import CONTINUED_FILE, WEIGHTS, of_the_baseline
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.seams import MODEL_FILES


@dataclass(frozen=True)
class Usage:
    format: str = "The file"
    opening: tuple[str, ...] = ()
    call: str = "outputs = model(inputs)"
    serve: str = ""
    server_files: dict[str, str] = field(default_factory=dict)
    """Beside `models/model/1/`. Both servers read a model's inputs and outputs from its file."""
    packages: tuple[str, ...] = ()
    """What a bundle needs for it."""
    inputs: str = "model.inputs"
    loads_in_optimum: bool = False


_SERVED = {
    "name": "model",
    "base_path": "models/model",
    "plugin_config": {"INFERENCE_PRECISION_HINT": "f32"},
}
USAGES = {
    "openvino": Usage(
        "OpenVINO",
        (
            "import openvino as ov",
            "",
            "config = {'INFERENCE_PRECISION_HINT': 'f32'}  # as it was scored",
            "model = ov.compile_model('model.xml', 'CPU', config)",
        ),
        serve="ovms --config_path config.json --rest_port 8000",
        server_files={"config.json": json.dumps({"model_config_list": [{"config": _SERVED}]})},
        packages=("openvino",),
        loads_in_optimum=True,
    ),
    "onnxruntime": Usage(
        "ONNX",
        ("import onnxruntime", "", "model = onnxruntime.InferenceSession('model.onnx')"),
        "outputs = dict(zip([at.name for at in model.get_outputs()], model.run(None, inputs)))",
        "tritonserver --model-repository models",
        {
            "models/model/config.pbtxt": 'backend: "onnxruntime"\n'
            "instance_group [{ kind: KIND_CPU }]\n"
        },
        ("onnxruntime",),
        "model.get_inputs()",
    ),
}


def usage_of(runtime: str) -> Usage:
    return USAGES.get(runtime, Usage())


def file_notes(scored_in: str) -> dict[str, str]:
    """What each delivered model file is for."""
    notes = {
        WEIGHTS: "For prunery.load, with cuts.json",
        CONTINUED_FILE: "PyTorch, for torch.export.load",
    }
    for runtime, (model, *others) in MODEL_FILES.items():
        kind = usage_of(runtime).format
        notes[model] = f"{kind}: the model that was scored" if runtime == scored_in else kind
        notes[of_the_baseline(model)] = f"{kind}: the uncompressed model"
        notes |= dict.fromkeys([*others, *map(of_the_baseline, others)], "Its weights")
    return notes


def python_snippet(preprocessing: Preprocessing | None, runtime: str) -> str:
    """It needs only NumPy and the runtime. Names are written as literals, never as code."""
    lines = ["import numpy as np", *usage_of(runtime).opening]
    if preprocessing is None:
        return "\n".join(
            [*lines, f"print({usage_of(runtime).inputs})  # give it an array for each"]
        )
    lines.append("inputs = {  # your data, prepared as preprocessing.json says")
    for spec in preprocessing.inputs:
        shape = tuple(1 if side is None else side for side in spec.shape)
        lines.append(f"    {spec.name!r}: np.ones({shape}, {spec.dtype!r}),")
    lines += ["}", usage_of(runtime).call]
    lines += [f"print(outputs[{output.name!r}])" for output in preprocessing.outputs]
    return "\n".join(lines)
