"""A hub model's own preprocessing, in forms that need no transformers to apply."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from prunery.models.hub.folders import CONFIG, read_settings, refusal
from prunery.spec.limits import MAX_IMAGE_SIDE, check_limit
from prunery.spec.preprocessing import ImageSteps

PROBE_SIZE = (101, 202)
"""Height and width. No model uses them, and a resize that keeps their ratio shows."""
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_SETTINGS = (CONFIG, "preprocessor_config.json", "processor_config.json", "tokenizer_config.json")
_VOCABULARIES = ("tokenizer.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model")
LONGEST_TEXT = 512
"""In tokens, for a model that states no limit."""


def copy_processor_files(folder: Path, target: Path) -> None:
    """Only these reach transformers, so that a config cannot make it read anything else."""
    target.mkdir()
    for name in (*_SETTINGS, "special_tokens_map.json"):
        if (folder / name).is_file():
            (target / name).write_text(json.dumps(read_settings(folder / name)))
    for pattern in _VOCABULARIES:
        for file in folder.glob(pattern):
            shutil.copyfile(file, target / file.name)


def image_steps(folder: Path, channels: int) -> ImageSteps | None:
    """Found by running the processor on plain images, since each kind has options of its own."""
    if not any(folder.glob("*processor_config.json")):
        return None
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
    for size in (processor.size, getattr(processor, "crop_size", None)):
        for side in dict(size or {}).values():
            check_limit("The model's image size", side or 0, MAX_IMAGE_SIDE, "pixels")

    def process(colour: tuple[int, ...], **options: bool) -> np.ndarray:
        image = Image.new("RGB", PROBE_SIZE[::-1], colour).convert("L" if channels == 1 else "RGB")
        return np.asarray(processor(image, **options)["pixel_values"][0], dtype=float)

    black, white, red = (process(colour) for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0)))
    resize, crop = _geometry(
        processor, process((0, 0, 0), do_center_crop=False).shape[1:], black.shape[1:]
    )
    low, high, reds = (np.median(pixels, axis=(1, 2)) for pixels in (black, white, red))
    return ImageSteps.model_validate(
        {
            "resize": resize,
            "crop": crop,
            "interpolation": _FILTERS.get(int(processor.resample), "bilinear"),
            "mean": (low / (low - high) + 0.0).round(6).tolist(),
            "std": (1 / (high - low)).round(6).tolist(),
            "channel_order": "bgr" if np.argmax(reds - low) == 2 else "rgb",
        }
    )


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


def write_tokenizer(folder: Path, config: Any) -> None:
    """Writes `folder`/tokenizer.json, with the model's own truncation and padding."""
    if not any(file for pattern in _VOCABULARIES for file in folder.glob(pattern)):
        raise refusal("The model has no tokenizer. Save it beside the model: save_pretrained().")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) > config.vocab_size:
        raise refusal(
            f"The tokenizer has {len(tokenizer):,} tokens, but the model knows only "
            f"{config.vocab_size:,}. Save the tokenizer that the model was trained with."
        )
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    if config.pad_token_id is None:
        config.pad_token_id = tokenizer.pad_token_id
    positions = getattr(config, "max_position_embeddings", None) or LONGEST_TEXT
    # RoBERTa and its kin keep two positions for padding.
    stated = tokenizer.model_max_length
    backend = tokenizer.backend_tokenizer
    backend.enable_truncation(stated if stated <= positions else positions - 2)
    backend.enable_padding(pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token)
    backend.save(str(folder / "tokenizer.json"))
