"""An answer, shown on its image or in its text."""

import io
from base64 import b64encode
from collections.abc import Sequence
from colorsys import hsv_to_rgb

import numpy as np
from PIL import Image, ImageDraw

from prunery.inference.answers import Answer, Span
from prunery.spec.report import Marked

SIDE = 400
NEARBY_CHARACTERS = 150
GOLDEN_TURN = 0.618
"""Of the colour wheel, from one class to the next, which keeps any number of them apart."""


def drawn(image: Image.Image, answer: Answer, classes: list[str]) -> str:
    """A JPEG in base64."""
    scale = SIDE / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    picture = image.convert("RGB").resize(size)
    if answer.mask:
        colours = np.array([*map(_colour, range(len(classes))), (0, 0, 0)], np.uint8)
        mask = Image.fromarray(colours[answer.mask.pixels()]).resize(size, Image.Resampling.NEAREST)
        picture = Image.blend(picture, mask, 0.55)
    pen = ImageDraw.Draw(picture)
    for box in answer.boxes or ():
        left, top, right, bottom = (scale * at for at in (box.x1, box.y1, box.x2, box.y2))
        colour = _colour(classes.index(box.label))
        pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=colour, width=2)
        pen.text((left + 3, top + 2), box.label, "white", stroke_width=1, stroke_fill="black")
    picture.save(content := io.BytesIO(), "JPEG", quality=75)
    return b64encode(content.getvalue()).decode()


def as_picture(values: np.ndarray) -> Image.Image:
    """For a model's input that came from no file: its first channels, stretched to be seen."""
    shown = values[:3].transpose(1, 2, 0) if len(values) >= 3 else values[0]
    return Image.fromarray((255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8))


def marked(text: str, spans: Sequence[Span], nearby: bool = False) -> list[Marked]:
    parts, done = [], max(0, spans[0].start - NEARBY_CHARACTERS) if nearby else 0
    for span in spans:
        parts += [Marked(text=text[done : span.start]), Marked(text=span.text, label=span.label)]
        done = span.end
    parts.append(Marked(text=text[done : done + NEARBY_CHARACTERS if nearby else None]))
    return [part for part in parts if part.text]


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in hsv_to_rgb(number * GOLDEN_TURN % 1, 0.85, 1))
