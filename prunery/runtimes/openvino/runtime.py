"""Writes and loads `model.xml` with its `model.bin`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import openvino as ov

from prunery.core.candidate import Candidate
from prunery.core.digest import digest_of
from prunery.core.evaluation import Predictor
from prunery.core.feed import Feed, Tensors
from prunery.core.isolation import silenced
from prunery.inference.running import CompiledModel, core, default_precision
from prunery.runtimes.base import (
    ExportedModel,
    LayerShape,
    Profile,
    Runtime,
    as_arrays,
    calibration_batches,
    no_int8,
    on_tensors,
    suffixes_of,
    worst_to_round,
)
from prunery.runtimes.openvino.conversion import convert, unfuse_reductions
from prunery.runtimes.openvino.fake_quantizer import FakeQuantizer
from prunery.runtimes.openvino.low_precision import marked_as_f32, rounded
from prunery.runtimes.openvino.profiling import profile, time_layer
from prunery.runtimes.openvino.saving import save
from prunery.runtimes.source import ConversionSource
from prunery.spec.errors import InputError
from prunery.spec.seams import Precision


class OpenVino(Runtime):
    suffixes = suffixes_of("openvino")
    precisions = ("f32", "int8", "int4_weights")
    trainable_for = ("int8",)
    version = ov.__version__
    _last: tuple[bytes, ov.Model] | None = None

    def write(
        self, candidate: Candidate, precision: Precision, calibration: Feed, path: Path
    ) -> None:
        ways = {"f32": self._converted, "int8": self._in_int8, "int4_weights": self._in_int4}
        save(ways[precision](candidate, calibration), path)

    def load(self, path: Path, threads: int) -> Predictor:
        return on_tensors(CompiledModel(path, threads))

    def repeater(self, path: Path, batch: Tensors, threads: int) -> Callable[[], object]:
        request = CompiledModel(path, threads).request
        request.infer(as_arrays(batch))  # The inputs stay bound.
        return partial(request.infer, share_outputs=True)

    def trainable(self, candidate: Candidate, precision: Precision, calibration: Feed) -> Candidate:
        """It has fake quantizers. Zero weights stay zero."""
        with silenced():
            from prunery.runtimes.openvino.quantization import has_attention
            from prunery.runtimes.openvino.quantization_aware import with_quantizers

            batches = calibration_batches(calibration, candidate.preprocessing)
            attention = has_attention(self._converted(candidate, calibration))
            return with_quantizers(candidate, batches, self.target, attention)

    def write_partly_float(self, candidate: Candidate, calibration: Feed, path: Path) -> bool:
        from prunery.runtimes.openvino.quantization import input_sizes

        batch = calibration_batches(calibration, candidate.preprocessing)[-1]
        plain = self._converted(candidate, calibration)
        if spared := worst_to_round(input_sizes(plain, batch, self.threads)):
            save(self._in_int8(candidate, calibration, spared), path)
        return bool(spared)

    def time_layer(
        self, shape: LayerShape, precision: Precision, batch: int, threads: int
    ) -> float:
        return time_layer(shape, precision, batch, threads)

    def profile(self, model: ExportedModel, batch: Tensors, threads: int) -> Profile:
        return profile(model.path, as_arrays(batch), threads)

    def default_ways(self, model: ExportedModel) -> Iterator[Predictor]:
        if self.target.precision_hint is not None:
            return
        if (default := default_precision()) != "f32":
            yield on_tensors(CompiledModel(model.path, self.threads, default))
        if self.target.cpu == "any" and not model.keeps_f32:
            imitation = rounded(core(self.threads).read_model(model.path))
            yield on_tensors(CompiledModel(imitation, self.threads))

    def kept_in_f32(self, model: ExportedModel) -> ExportedModel:
        path = marked_as_f32(model.path, model.path.parent / "kept-in-f32")
        return replace(model, path=path, keeps_f32=True)

    def hardware(self) -> dict[str, str]:
        return {
            "inference_precision_hint": "f32",
            "default_inference_precision": default_precision(),
        }

    def _in_int4(self, candidate: Candidate, calibration: Feed) -> ov.Model:
        from prunery.runtimes.openvino.quantization import with_int4_weights

        return with_int4_weights(self._converted(candidate, calibration))

    def _in_int8(
        self, candidate: Candidate, calibration: Feed, spared: Sequence[str] = ()
    ) -> ov.Model:
        # NNCF is slow to import, and a job in f32 never needs it.
        from prunery.runtimes.openvino import quantization

        if any(isinstance(module, FakeQuantizer) for module in candidate.network.modules()):
            try:
                source = ConversionSource.of(candidate, calibration)
                model = convert(source, self.threads, quantized=True)
            except InputError as error:
                cause = f"its quantizers do not convert. {error.__cause__}"
                raise no_int8(cause) from error
        else:
            batches = calibration_batches(calibration, candidate.preprocessing)
            plain = self._converted(candidate, calibration)
            unfuse_reductions(
                model := quantization.quantize(plain, batches, self.target, self.threads, spared)
            )
        if not any(node.get_type_name() == "FakeQuantize" for node in model.get_ops()):
            raise no_int8(quantization.NOTHING_TO_QUANTIZE)
        return model

    def _converted(self, candidate: Candidate, calibration: Feed) -> ov.Model:
        fingerprint = _fingerprint(candidate)
        if self._last is None or self._last[0] != fingerprint:
            self._last = None  # Frees one model's weights before the next is copied.
            source = ConversionSource.of(candidate, calibration)
            self._last = fingerprint, convert(source, self.threads)
        return self._last[1]


def _fingerprint(candidate: Candidate) -> bytes:
    """By content, because training changes a network in place."""
    network = candidate.network
    text = f"{network}{candidate.preprocessing}{candidate.cuts}"
    return digest_of(text, (*network.parameters(), *network.buffers())).digest()
