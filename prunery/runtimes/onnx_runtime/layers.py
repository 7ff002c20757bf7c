"""One layer as a model of its own, to be timed."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from prunery.runtimes.base import LayerShape
from prunery.runtimes.constants import ONNX_OPSET
from prunery.spec.seams import Precision


def layer_alone(shape: LayerShape, precision: Precision, batch: int) -> tuple[bytes, np.ndarray]:
    """The model, and an input for it."""
    is_int8, options = precision == "int8", dict[str, Any]()
    if shape.kernel:
        weights = (shape.outputs, shape.inputs // shape.groups, *shape.kernel)
        given = (batch, shape.inputs, *shape.positions)
        options = {"strides": shape.stride, "group": shape.groups, "auto_pad": "SAME_UPPER"}
    else:
        weights, given = (shape.inputs, shape.outputs), (batch, *shape.positions, shape.inputs)
    constants = {"w": np.ones(weights, "int8" if is_int8 else "float32")}
    kind, names = "Conv" if shape.kernel else "MatMul", ["x", "w"]
    if is_int8:
        constants |= {
            "scale": np.array(1, "f4"),
            "zero": np.array(0, "u1"),
            "w0": np.array(0, "i1"),
        }
        kind, names = f"QLinear{kind}", ["x", "scale", "zero", "w", "scale", "w0", "scale", "zero"]
    element = TensorProto.UINT8 if is_int8 else TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node(kind, names, ["y"], **options)],
        "layer",
        [helper.make_tensor_value_info("x", element, given)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", ONNX_OPSET)]
    )
    return model.SerializeToString(), np.ones(given, "uint8" if is_int8 else "float32")
