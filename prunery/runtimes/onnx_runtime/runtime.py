"""Writes and loads `model.onnx`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import onnxruntime

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor
from prunery.core.feed import Feed, Tensors, example_batch
from prunery.inference.onnx_session import OnnxSession
from prunery.inference.running import usable_threads
from prunery.runtimes.base import (
    ExportedModel,
    LayerShape,
    Runtime,
    as_arrays,
    calibration_batches,
    no_int8,
    on_tensors,
    suffixes_of,
)
from prunery.runtimes.constants import (
    CHOOSING_SECONDS,
    HARMLESS_ERROR,
    LAYER_CALLS,
    WORTHWHILE,
)
from prunery.runtimes.fallbacks import NoRoute, first_that_works
from prunery.runtimes.onnx_runtime.layers import layer_alone
from prunery.runtimes.onnx_runtime.quantization import WAYS, Quantizer, preprocessed
from prunery.runtimes.source import ConversionSource
from prunery.runtimes.timing import measure_latency
from prunery.runtimes.to_onnx import onnx_routes
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.seams import Precision


class OnnxRuntime(Runtime):
    suffixes = suffixes_of("onnxruntime")
    precisions = ("f32", "int8")
    version = onnxruntime.__version__
    _way: str | None = None
    """Of quantizing. The first model that is quantized settles it for the job."""

    def write(
        self, candidate: Candidate, precision: Precision, calibration: Feed, path: Path
    ) -> None:
        source = self._write_f32(candidate, calibration, path)
        if precision == "int8":
            self._quantize(path, source, calibration, partly_float=False)

    def write_partly_float(self, candidate: Candidate, calibration: Feed, path: Path) -> bool:
        source = self._write_f32(candidate, calibration, path)
        self._quantize(path, source, calibration, partly_float=True)
        return True

    def load(self, path: Path, threads: int) -> Predictor:
        return on_tensors(OnnxSession(path, threads))

    def repeater(self, path: Path, batch: Tensors, threads: int) -> Callable[[], object]:
        return partial(OnnxSession(path, usable_threads(threads)), *as_arrays(batch))

    def time_layer(
        self, shape: LayerShape, precision: Precision, batch: int, threads: int
    ) -> float:
        model, given = layer_alone(shape, precision, batch)
        run = partial(OnnxSession(model, usable_threads(threads)), given)
        return 1000 * min(repeat(run, number=1, repeat=LAYER_CALLS))

    def hardware(self) -> dict[str, str]:
        return {"quantization": self._way} if self._way else {}

    def _write_f32(self, candidate: Candidate, calibration: Feed, path: Path) -> ConversionSource:
        source = ConversionSource.of(candidate, calibration)

        def check(written: Path) -> None:
            source.check(self.load(written, self.threads))

        try:
            first_that_works(onnx_routes(source, source.program, path, check))
        except NoRoute as failure:
            message = f"The model does not convert for ONNX Runtime. {failure}"
            raise InputError(message, code="export_failed", field="model") from failure
        return source

    def _quantize(
        self, f32: Path, source: ConversionSource, calibration: Feed, partly_float: bool
    ) -> None:
        """In place."""
        steps = source.preprocessing
        batches = calibration_batches(calibration, steps)
        feeds = [dict(zip(source.input_names, as_arrays(at), strict=True)) for at in batches]
        with TemporaryDirectory(dir=f32.parent) as scratch:
            plain = preprocessed(f32, Path(scratch, "plain.onnx"))
            quantizer = Quantizer(plain, feeds, self.target, self.threads, partly_float)
            made = self._each_way(quantizer, Path(scratch))
            timed = example_batch(calibration, steps, self.target.batch_size)
            self._way = self._best(made, f32, steps, batches[-1], timed)
            shutil.move(made[self._way], f32)

    def _each_way(self, quantizer: Quantizer, folder: Path) -> dict[str, Path]:
        made, causes = dict[str, Path](), []
        for way in [self._way] if self._way else WAYS:
            write = partial(WAYS[way], quantizer, path := folder / f"{way}.onnx")
            try:
                first_that_works({f"{way} quantization": write})
                made[way] = path
            except NoRoute as failure:
                causes.append(str(failure))
        if not made:
            raise no_int8(" ".join(causes).removesuffix("."))
        return made

    def _best(
        self, made: dict[str, Path], f32: Path, steps: Preprocessing, probe: Tensors, timed: Tensors
    ) -> str:
        """The fastest of those that stay about as close to the f32 model as the closest does.

        A way that saves no time is close only because it leaves most layers in floats.
        """
        if len(made) == 1:
            return next(iter(made))
        models = [(ExportedModel(self, at, "int8", steps), timed) for at in (f32, *made.values())]
        plain, *each = measure_latency(
            models, self.target.threads or self.threads, CHOOSING_SECONDS
        )
        times = dict(zip(made, each, strict=True))
        made = {way: at for way, at in made.items() if times[way] < WORTHWHILE * plain} or made
        right = self.load(f32, self.threads)(*probe)

        def error(path: Path) -> float:
            pairs = zip(self.load(path, self.threads)(*probe), right, strict=True)
            floats = [(own, true) for own, true in pairs if true.is_floating_point()]
            return max((float((a - b).norm() / b.norm()) for a, b in floats), default=0.0)

        errors = {way: error(path) for way, path in made.items()}
        near = [
            way for way in made if not errors[way] > max(2 * min(errors.values()), HARMLESS_ERROR)
        ]
        return min(near, key=times.__getitem__)
