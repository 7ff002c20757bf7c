"""The exporter seam for OpenVINO: write a candidate at a precision."""

import hashlib
from pathlib import Path

import openvino as ov
import torch

from prunery.spec.errors import InputError
from prunery.spec.settings import Precision, Target
from prunery.trainer.candidate import Candidate
from prunery.trainer.export.conversion import convert, unfuse_reductions
from prunery.trainer.export.fake_quantizer import FakeQuantizer
from prunery.trainer.export.runtime import Exported
from prunery.trainer.export.seclusion import secluded
from prunery.trainer.export.specimen import Specimen
from prunery.trainer.feed import Feed


class OpenVinoExporter:
    """Changes neither the candidates that it is given nor any global random state."""

    def __init__(self, calibration: Feed, target: Target, threads: int) -> None:
        self._calibration = calibration
        self._target = target
        self._threads = threads
        self._last: tuple[bytes, ov.Model] | None = None

    def export(self, candidate: Candidate, precision: Precision, folder: Path) -> Exported:
        """Write model.xml and model.bin into `folder`.

        Raises `InputError` with the code export_failed, or int8_failed if only INT8 is at fault.
        """
        with secluded():
            model = self._converted(candidate) if precision == "f32" else self._in_int8(candidate)
        folder.mkdir(parents=True, exist_ok=True)
        ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
        return Exported(folder / "model.xml", precision)

    def prepare_quantization_aware(self, candidate: Candidate) -> Candidate:
        """A trainable copy with fake quantizers, to be exported as int8. Zero weights stay zero."""
        with secluded():
            from prunery.trainer.export.quantization import calibration_batches, has_attention
            from prunery.trainer.export.quantization_aware import with_quantizers

            batches = calibration_batches(self._calibration, candidate.preprocessing)
            attention = has_attention(self._converted(candidate))
            return with_quantizers(candidate, batches, self._target, attention)

    def _in_int8(self, candidate: Candidate) -> ov.Model:
        # NNCF is slow to import, and a job in f32 never needs it.
        from prunery.trainer.export.quantization import (
            NOTHING_TO_QUANTIZE,
            calibration_batches,
            no_int8,
            quantize,
        )

        if any(isinstance(module, FakeQuantizer) for module in candidate.network.modules()):
            try:
                specimen = Specimen.of(candidate, self._calibration)
                model = convert(specimen, self._threads, quantized=True)
            except InputError as error:
                raise no_int8(f"its quantizers do not convert. {error.__cause__}") from error
        else:
            batches = calibration_batches(self._calibration, candidate.preprocessing)
            model = quantize(self._converted(candidate), batches, self._target, self._threads)
            unfuse_reductions(model)
        if not any(node.get_type_name() == "FakeQuantize" for node in model.get_ops()):
            raise no_int8(NOTHING_TO_QUANTIZE)
        return model

    def _converted(self, candidate: Candidate) -> ov.Model:
        fingerprint = _fingerprint(candidate)
        if self._last is None or self._last[0] != fingerprint:
            self._last = None  # Frees one model's weights before the next is copied.
            specimen = Specimen.of(candidate, self._calibration)
            self._last = fingerprint, convert(specimen, self._threads)
        return self._last[1]


def _fingerprint(candidate: Candidate) -> bytes:
    """By content, because training changes a network in place."""
    network = candidate.network
    digest = hashlib.sha256(f"{network}{candidate.preprocessing}{candidate.cuts}".encode())
    for tensor in (*network.parameters(), *network.buffers()):
        digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.digest()
