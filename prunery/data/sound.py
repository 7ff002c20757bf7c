"""Recordings, streamed from disk."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from prunery.data.cache import DecodedCache, in_parallel
from prunery.data.copies import digests
from prunery.data.dataset import Features
from prunery.data.samples import Raw, Request, fault, listing
from prunery.spec.dataset import SOUND_KEYS, Augmentation
from prunery.spec.preprocessing import InputSpec, Preprocessing, SoundSteps

LONGEST_SECONDS = 30
"""For a model that takes any length."""
SURVEYED_FILES = 2000


@contextmanager
def _opened(folder: Path, file: str) -> Iterator[Any]:
    try:
        import soundfile
    except ImportError:
        cause = "Recordings need the soundfile package: pip install 'prunery[sound]'."
        raise fault(cause, code="missing_dependency") from None
    try:
        with (folder / file).open("rb") as content, soundfile.SoundFile(content) as sound:
            yield sound
    except (OSError, soundfile.SoundFileError) as error:
        cause = getattr(error, "error_string", str(error)).rstrip(".")
        raise fault(f"Cannot read the recording {file}: {cause}. Replace or remove it.") from None


class SoundFiles(Raw):
    kind = "recordings"

    def __init__(self, folder: Path, scratch: Path, files: list[str], options: frozenset[str]):
        self.folder, self.scratch, self.files = folder, scratch, files
        self.options = options | SOUND_KEYS

    def __len__(self) -> int:
        return len(self.files)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        wanted = request.only_input("recordings")
        wanted = wanted or InputSpec(name="input", dtype="float32", shape=[None, None])
        if wanted.shape[1:-1] not in ([], [1]) or "float" not in wanted.dtype:
            raise fault(
                "Recordings become waveforms of shape (batch, samples) or (batch, 1, samples), but "
                f"the model takes {wanted.dtype} {wanted.shape}. Export it with the layers that "
                "make its spectrogram, or save those as an .npz."
            )
        rates, seconds = Counter[int](), []
        for row in rows[:: len(rows) // SURVEYED_FILES + 1]:
            with _opened(self.folder, self.files[row]) as sound:
                rates[sound.samplerate] += 1
                seconds.append(sound.frames / sound.samplerate)
        own = request.expects.sound
        rate = request.source.sample_rate or (own and own.sample_rate) or _only_rate(rates, request)
        length = wanted.shape[-1] or max(1, math.ceil(rate * min(max(seconds), LONGEST_SECONDS)))
        if (longer := np.mean(np.array(seconds) * rate > length + 1)) > 0:
            request.warn(
                "recordings_cut",
                f"The model hears {length / rate:.3g} seconds, so {longer:.1%} of the recordings "
                "lose their end.",
            )
        spec = wanted.model_copy(update={"shape": [*wanted.shape[:-1], length]})
        steps = SoundSteps(sample_rate=rate, normalize=bool(own and own.normalize))
        return Preprocessing(inputs=[spec], sound=steps)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        if preprocessing.sound is None:
            raise fault("This model does not take recordings. Give it data like its own.")
        return _Waveforms(self, preprocessing.inputs[0], preprocessing.sound)

    def fingerprints(self, *, quick: bool) -> np.ndarray:
        def content(file: str) -> bytes:
            if quick:
                return os.fsencode(self.folder.resolve() / file)
            with _opened(self.folder, file) as sound:
                return sound.read(sound.samplerate * LONGEST_SECONDS, "float32").tobytes()

        return np.concatenate(list(in_parallel(lambda file: digests([content(file)]), self.files)))


def _only_rate(rates: Counter[int], request: Request) -> int:
    if len(rates) > 1:
        raise fault(
            f"The recordings have several sample rates ({listing(sorted(rates))}). Give the one "
            "that the model was trained with in dataset.sample_rate.",
            "sample_rate",
        )
    (rate,) = rates
    if request.model_inputs:
        request.warn(
            "sample_rate_assumed",
            f"The model does not state its sample rate, so it hears the files' own, {rate:,}. "
            "Set dataset.sample_rate to confirm or change that.",
        )
    return rate


class _Waveforms(Features):
    def __init__(self, sounds: SoundFiles, spec: InputSpec, steps: SoundSteps) -> None:
        self._sounds, self._steps = sounds, steps
        self._shape = tuple(size or 0 for size in spec.shape[1:])
        self._cache = DecodedCache(
            self._decode, len(sounds), self._shape, sounds.scratch, spec.dtype
        )

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return (self._cache.take(rows),)

    def check(self, rows: np.ndarray) -> None:
        self._cache.fill(rows)

    def _decode(self, row: int) -> np.ndarray:
        file, length, rate = self._sounds.files[row], self._shape[-1], self._steps.sample_rate
        with _opened(self._sounds.folder, file) as sound:
            own = sound.samplerate
            wave = sound.read(math.ceil(length * own / rate), "float32", always_2d=True).mean(1)
        if not len(wave) or not np.isfinite(wave).all():
            raise fault(f"The recording {file} is empty, or has values that are not finite.")
        wave = (wave if own == rate else resample_poly(wave, rate, own))[:length]
        if self._steps.normalize:
            wave = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
        return np.pad(wave, (0, length - len(wave))).reshape(self._shape)
