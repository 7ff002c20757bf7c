"""The few lines of Python that run a delivered model."""

from prunery.spec.preprocessing import Preprocessing

OPENING = {
    "openvino": [
        "import openvino as ov",
        "",
        "config = {'INFERENCE_PRECISION_HINT': 'f32'}  # as it was scored",
        "model = ov.compile_model('model.xml', 'CPU', config)",
    ],
    "onnxruntime": ["import onnxruntime", "", "model = onnxruntime.InferenceSession('model.onnx')"],
}


def python_snippet(preprocessing: Preprocessing | None, runtime: str = "openvino") -> str:
    """It needs only NumPy and the runtime. Names are written as literals, never as code."""
    lines = ["import numpy as np", *OPENING.get(runtime, ())]
    if preprocessing is None:
        return "\n".join([*lines, "print(model.inputs)  # call the model with an array for each"])
    lines.append("inputs = {  # your data, prepared as preprocessing.json says")
    for spec in preprocessing.inputs:
        shape = tuple(1 if side is None else side for side in spec.shape)
        lines.append(f"    {spec.name!r}: np.ones({shape}, {spec.dtype!r}),")
    if runtime == "onnxruntime":
        return "\n".join([*lines, "}", "print(model.run(None, inputs))"])
    lines += ["}", "outputs = model(inputs)"]
    lines += [f"print(outputs[{output.name!r}])" for output in preprocessing.outputs]
    return "\n".join(lines)
