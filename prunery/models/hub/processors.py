"""A hub model's own preprocessing, in forms that need no transformers to apply."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from prunery.models.hub.folders import CONFIG, VOCABULARIES, read_settings
from prunery.models.refusals import refusal
from prunery.spec.errors import InputError
from prunery.spec.limits import MAX_IMAGE_SIDE, check_limit
from prunery.spec.preprocessing import ImageSteps, SoundSteps

PROBE_SIZE = (101, 202)
"""Height and width. No model uses them, and a resize that keeps their ratio shows."""
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_SETTINGS = (CONFIG, "preprocessor_config.json", "processor_config.json", "tokenizer_config.json")


def copy_processor_files(folder: Path, target: Path) -> None:
    """Only these reach transformers, so that a config cannot make it read anything else."""
    target.mkdir()
    for name in (*_SETTINGS, "special_tokens_map.json", "sentence_bert_config.json"):
        if (folder / name).is_file():
            (target / name).write_text(json.dumps(read_settings(folder / name)))
    for pattern in VOCABULARIES:
        for file in folder.glob(pattern):
            shutil.copyfile(file, target / file.name)


def image_processor(folder: Path) -> Any:
    if not any(folder.glob("*processor_config.json")):
        return None
    return AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)


def image_steps(processor: Any, channels: int) -> ImageSteps:
    """Found by running the processor on plain images, since each kind has options of its own."""
    for size in (processor.size, getattr(processor, "crop_size", None)):
        for side in dict(size or {}).values():
            check_limit("The model's image size", side or 0, MAX_IMAGE_SIDE, "pixels")

    def process(colour: tuple[int, ...], **options: bool) -> np.ndarray:
        image = Image.new("RGB", PROBE_SIZE[::-1], colour).convert("L" if channels == 1 else "RGB")
        return np.asarray(processor(image, **options)["pixel_values"][0], dtype=float)

    black, white, red = (process(colour) for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0)))
    if black.ndim != 3 or len(black) != channels:
        raise unlike_processor(processor, "it does not give whole images")
    resize, crop = _geometry(
        processor, process((0, 0, 0), do_center_crop=False).shape[1:], black.shape[1:]
    )
    low, high, reds = (np.median(pixels, axis=(1, 2)) for pixels in (black, white, red))
    return ImageSteps.model_validate(
        {
            "zoom": _zoom(processor),
            "resize": resize,
            "crop": crop,
            "interpolation": _FILTERS.get(int(processor.resample), "bilinear"),
            "mean": (low / (low - high) + 0.0).round(6).tolist(),
            "std": (1 / (high - low)).round(6).tolist(),
            "channel_order": "bgr" if np.argmax(reds - low) == 2 else "rgb",
        }
    )


def for_a_detector(steps: ImageSteps, processor: Any) -> ImageSteps:
    """Its processor gives each image a size of its own, but a batch has one."""
    side = dict(processor.size).get("shortest_edge")
    return (
        steps.model_copy(update={"resize": side, "crop": None, "letterbox": True})
        if side
        else steps
    )


def sound_steps(folder: Path) -> SoundSteps:
    file = folder / "preprocessor_config.json"
    settings = read_settings(file) if file.is_file() else {}
    if settings.get("feature_size") != 1:
        raise refusal(
            "The model's preprocessor_config.json does not give it plain waveforms, as wav2vec 2.0 "
            "takes them. Make its features yourself, and use prunery.compress.",
            "unsupported_model",
        )
    rate, normalize = settings["sampling_rate"], settings.get("do_normalize", True)
    return SoundSteps(sample_rate=rate, normalize=normalize)


def unlike_processor(processor: Any, how: str) -> InputError:
    return refusal(
        f"Prunery cannot reproduce the model's {type(processor).__name__}: {how}. Prepare the "
        "inputs with it yourself, and use prunery.compress or an .npz.",
        "unsupported_model",
    )


def _zoom(processor: Any) -> float | None:
    """Perceiver's processor crops first, by the ratio of two sizes."""
    if not (type(processor).__name__.startswith("Perceiver") and processor.do_center_crop):
        return None
    return processor.crop_size["height"] / processor.size["height"]


def _geometry(processor: Any, resized: tuple[int, ...], final: tuple[int, ...]) -> tuple[Any, Any]:
    """`resize` and `crop`, from the probe's size with cropping turned off and on."""
    if resized == PROBE_SIZE:
        return None, None if final == resized else final
    if resized[1] == 2 * resized[0]:
        return resized[0], resized[0] if final == resized else final
    # ConvNeXt's processor, which ResNets use too, crops as part of resizing below this size.
    if type(processor).__name__.startswith("ConvNext") and final[0] < 384:
        return int(final[0] / processor.crop_pct), final
    return resized, None if final == resized else final
