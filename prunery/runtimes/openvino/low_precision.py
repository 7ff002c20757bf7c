"""What OpenVINO makes of a file when nobody asks it for f32.

It then computes in bf16 on a CPU that has bf16, and in f16 on ARM. A hint inside the file is
ignored, but a mark on each operation is not.
"""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from prunery.inference.running import core
from prunery.runtimes.constants import CONVOLUTIONS
from prunery.runtimes.openvino.saving import save

KEEP_PRECISION = {"name": "DisablePrecisionConversion", "version": "0", "value": "dynamic:f16"}
"""The CPU plugin reads this mark for bf16 too. The Python API cannot set it."""
PRODUCTS = frozenset(
    {*CONVOLUTIONS, "MatMul", "ScaledDotProductAttention", "LSTMSequence", "GRUSequence"}
)
SHAPING = frozenset({"Reshape", "Transpose", "Squeeze", "Unsqueeze"})
LARGEST_F16, LARGEST_F32 = 65504.0, 3.4e38
BF16_SPLITTER = 2.0**16 + 1
"""Veltkamp's factor for dropping 16 bits. OpenVINO would optimise a pair of casts away."""


def marked_as_f32(xml: Path, folder: Path) -> Path:
    """A copy whose operations are marked, so that OpenVINO does not lower their precision."""
    model = core(1).read_model(xml)
    for node in model.get_ops():
        # A product that absorbs its bias is rebuilt, and loses its mark. This keeps the two apart.
        if node.get_type_name() == "MatMul" and _is_float(product := node.output(0)):
            readers = [
                at for at in product.get_target_inputs() if at.get_node().get_type_name() == "Add"
            ]
            for reader in readers:
                reader.replace_source_output(
                    ops.clamp(product, -LARGEST_F32, LARGEST_F32).output(0)
                )
    folder.mkdir(parents=True)
    save(model, marked := folder / xml.name)
    graph = ElementTree.parse(marked)
    for layer in graph.iter("layer"):
        if (notes := layer.find("rt_info")) is None:
            notes = ElementTree.SubElement(layer, "rt_info")
        if notes.find(f"attribute[@name='{KEEP_PRECISION['name']}']") is None:
            ElementTree.SubElement(notes, "attribute", KEEP_PRECISION)
    graph.write(marked, "utf-8", xml_declaration=True)
    return marked


def rounded(graph: ov.Model) -> ov.Model:
    """Imitates the worst of both in f32: bf16's digits and f16's range, around each product."""
    for node in graph.get_ordered_ops():
        kind = node.get_type_name()
        # OpenVINO moves an integer product's scale past whatever follows, rounding included.
        if kind in PRODUCTS and all(map(_is_quantized, node.input_values()[:2])):
            continue
        if kind == "Result" and _is_float(node.input_value(0)):
            node.input(0).replace_source_output(_rounded(node.input_value(0)))
        if kind in PRODUCTS:
            # The fourth input of an attention is a mask, which may hold infinities.
            for port in node.inputs()[:3]:
                if _is_float(source := port.get_source_output()) and not _is_quantized(source):
                    port.replace_source_output(_rounded(source))
        if kind in PRODUCTS or kind == "Parameter":
            for output in filter(_is_float, node.outputs()):
                ports, lower = list(output.get_target_inputs()), _rounded(output)
                for port in ports:
                    port.replace_source_output(lower)
    return graph


def _rounded(value: ov.Output) -> ov.Output:
    scaled = ops.multiply(value, np.float32(BF16_SPLITTER))
    digits = ops.subtract(scaled, ops.subtract(scaled, value))
    overflows = ops.greater(ops.abs(value), np.float32(LARGEST_F16))
    return ops.select(overflows, np.float32(np.nan), digits).output(0)


def _is_float(value: ov.Output) -> bool:
    return value.get_element_type() == ov.Type.f32


def _is_quantized(value: ov.Output) -> bool:
    """Whether it is a fake quantizer's output, or integer weights times their scale."""
    node = value.get_node()
    while node.get_type_name() in SHAPING:
        node = node.input_value(0).get_node()
    if node.get_type_name() != "Multiply":
        return node.get_type_name() == "FakeQuantize"
    while node.get_type_name() in ("Multiply", "Subtract", "Convert"):
        node = node.input_value(0).get_node()
    return node.get_type_name() == "Constant" and node.get_element_type().is_integral()
