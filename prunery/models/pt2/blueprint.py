"""A `.pt2` as a job's model: the user's own, or the one that an earlier job delivered."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError
from torch import nn

from prunery.models.fit import check_inputs, check_output, refuse_probabilities
from prunery.models.network import Model, Network
from prunery.models.pt2.reader import Pt2, read_pt2
from prunery.models.refusals import refusal
from prunery.spec.delivered import CONTINUED_FILE, PREPROCESSING
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, OutputSpec, Preprocessing
from prunery.spec.seams import READERS, task_of_a_model


@dataclass(frozen=True)
class Pt2Blueprint:
    pt2: Pt2
    earlier_job: Path | None = None
    new_head: bool = False

    @property
    def expectations(self) -> Expectations:
        signature, embedded = self.pt2.signature, self.pt2.embedded
        fitted = embedded.fitted
        takes = Expectations(
            signature.inputs, signature.output_names, image=embedded.image, sound=embedded.sound
        )
        if self.new_head:
            return takes
        return replace(
            takes,
            output_widths=[
                next((size for size in reversed(shape) if size > 1), 1)
                for shape in self.pt2.output_shapes
            ],
            output_shapes=self.pt2.output_shapes,
            task=task_of_a_model(fitted.task if fitted else None),
            classes=embedded.classes,
            first_mask_value=embedded.first_mask_value,
            fitted=fitted,
        )

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        check_inputs(self.pt2.signature.inputs, preprocessing)
        network = Network(self.pt2.body).eval()
        if self.new_head:
            return Model(network, False, new_head=self._replace_head(preprocessing.outputs))
        for spec, shape in zip(preprocessing.outputs, self.pt2.output_shapes, strict=True):
            if preprocessing.task not in READERS:
                check_output(spec, shape)
        return Model(network, trained=True, earlier_job=self.earlier_job)

    def _replace_head(self, outputs: list[OutputSpec]) -> str:
        body = self.pt2.body
        name = body.last_layer
        if (
            len(outputs) > 1
            or name is None
            or type(old := body.get_submodule(name)) is not nn.Linear
        ):
            raise InputError(
                "model.new_head needs one output that comes straight from a linear layer. Export "
                "the model without what follows that layer.",
                code="model_data_mismatch",
                field="model.new_head",
            )
        refuse_probabilities(outputs[0])
        body.set_submodule(name, nn.Linear(old.in_features, outputs[0].width or 1))
        return name


def open_pt2(path: Path, new_head: bool = False) -> Pt2Blueprint:
    if path.is_dir():
        raise refusal(
            f"{path.name} is a folder with no Hugging Face config.json in it. Name a .pt2 file "
            "or, to go on from an earlier job's folder, use `model.job`.",
            "wrong_model_format",
        )
    if not path.is_file():
        raise refusal(f"There is no model file {path}.", "not_found")
    return Pt2Blueprint(read_pt2(path), new_head=new_head)


def open_earlier_job(folder: Path, job: str) -> Pt2Blueprint:
    """`folder` holds the artifacts of the job that the user calls `job`."""
    if not (folder / CONTINUED_FILE).is_file():
        raise InputError(
            f"The job '{job}' delivered no model.pt2, so there is nothing to continue from. It may "
            "have missed its budget or not have finished. Start from its original model instead.",
            code="no_earlier_model",
            field="model.job",
        )
    try:
        fitted = Preprocessing.model_validate_json((folder / PREPROCESSING).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"The preprocessing.json of the job '{job}' is missing or damaged. Fetch it again.",
            code="no_earlier_model",
            field="model.job",
        ) from None
    pt2 = read_pt2(folder / CONTINUED_FILE)
    embedded = pt2.embedded.model_copy(update={"fitted": fitted})
    return Pt2Blueprint(replace(pt2, embedded=embedded), earlier_job=folder)
