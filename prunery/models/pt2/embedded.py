"""What Prunery keeps in a `.pt2` beside the program."""

import io
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import field_serializer
from torch.export import ExportedProgram

from prunery.spec.base import Record
from prunery.spec.preprocessing import ImageSteps, Preprocessing, SoundSteps, first_with_classes

EMBEDDED_FILE = "prunery.json"


class Embedded(Record):
    """A model's own account of the data that it takes."""

    input_names: list[str] | None = None
    output_names: list[str] | None = None
    image: ImageSteps | None = None
    sound: SoundSteps | None = None
    classes: list[str] | None = None
    """The labels of the first output's scores."""
    first_mask_value: int = 0
    fitted: Preprocessing | None = None
    """For a delivered model of tables or texts: the steps that its weights depend on."""

    @field_serializer("image")
    def _as_stated(self, image: ImageSteps | None) -> dict[str, Any] | None:
        """What the user left open, such as a letterbox, is the job's to choose."""
        return None if image is None else image.model_dump(exclude_unset=True)

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> Self:
        owner = first_with_classes(spec.kind for spec in preprocessing.outputs)
        return cls(
            input_names=[spec.name for spec in preprocessing.inputs],
            output_names=[spec.name for spec in preprocessing.outputs],
            image=preprocessing.image,
            sound=preprocessing.sound,
            classes=None if owner is None else preprocessing.outputs[owner].classes,
            first_mask_value=next((spec.first_mask_value for spec in preprocessing.outputs), 0),
            fitted=preprocessing if preprocessing.table or preprocessing.text else None,
        )


def save_program(program: ExportedProgram, path: Path, embedded: Embedded) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # In memory first: torch aborts the process if a write fails, and insists on a path's suffix.
    extra_files = {EMBEDDED_FILE: embedded.model_dump_json()}
    torch.export.save(program, content := io.BytesIO(), extra_files=extra_files)
    path.write_bytes(content.getbuffer())
