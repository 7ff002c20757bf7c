"""A `.pt2` as a job's model: the user's own, or the one that an earlier job delivered."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from prunery.models.fit import check_inputs, check_output
from prunery.models.network import Model, Network
from prunery.models.pt2.reader import Pt2, read_pt2
from prunery.models.pt2.refusals import refusal
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, Preprocessing


@dataclass(frozen=True)
class Pt2Blueprint:
    pt2: Pt2
    earlier_job: Path | None = None

    @property
    def expectations(self) -> Expectations:
        signature, embedded = self.pt2.signature, self.pt2.embedded
        return Expectations(
            inputs=signature.inputs,
            output_names=signature.output_names,
            output_widths=[
                next((size for size in reversed(shape) if size > 1), 1)
                for shape in self.pt2.output_shapes
            ],
            image=embedded.image,
            classes=embedded.classes,
            fitted=embedded.fitted,
        )

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        check_inputs(self.pt2.signature.inputs, preprocessing)
        for spec, shape in zip(preprocessing.outputs, self.pt2.output_shapes, strict=True):
            check_output(spec, shape)
        return Model(Network(self.pt2.body).eval(), trained=True, earlier_job=self.earlier_job)


def open_pt2(path: Path) -> Pt2Blueprint:
    if path.is_dir():
        raise refusal(
            f"{path.name} is a folder with no Hugging Face config.json in it. Name a .pt2 file "
            "or, to go on from an earlier job's folder, use `model.job`.",
            "wrong_model_format",
        )
    if not path.is_file():
        raise refusal(f"There is no model file {path}.", "not_found")
    return Pt2Blueprint(read_pt2(path))


def open_earlier_job(folder: Path, job: str) -> Pt2Blueprint:
    """`folder` holds the artifacts of the job that the user calls `job`."""
    if not (folder / "model.pt2").is_file():
        raise InputError(
            f"The job '{job}' delivered no model.pt2, so there is nothing to continue from. It may "
            "have missed its budget or not have finished. Start from its original model instead.",
            code="no_earlier_model",
            field="model.job",
        )
    try:
        fitted = Preprocessing.model_validate_json((folder / "preprocessing.json").read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"The preprocessing.json of the job '{job}' is missing or damaged. Fetch it again.",
            code="no_earlier_model",
            field="model.job",
        ) from None
    pt2 = read_pt2(folder / "model.pt2")
    embedded = pt2.embedded.model_copy(update={"fitted": fitted})
    return Pt2Blueprint(replace(pt2, embedded=embedded), earlier_job=folder)
