"""What `compress` was given to train and score with, and the combinations that make sense."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from torch import Tensor

from prunery.core.workload import ConfigureOptimizers, TrainEpoch
from prunery.jobs.from_module.user_scores import ScoreFunction
from prunery.spec.budget import CUSTOM_METRIC
from prunery.spec.errors import InputError
from prunery.spec.idle_keys import no_effect
from prunery.spec.preprocessing import ImageSteps, OutputKind, SoundSteps
from prunery.spec.report import Notice
from prunery.spec.seams import COMPRESSORS, TASK_FACTS, TASKS, task_of_kinds
from prunery.spec.settings import Settings


@dataclass(frozen=True)
class Arguments:
    train_loader: Iterable[Any] | None
    loss_fn: Callable[[Any, Any], Tensor] | None
    train_epoch_fn: TrainEpoch | None
    configure_optimizers_fn: ConfigureOptimizers | None
    calibration_loader: Iterable[Any] | None
    validation_loader: Iterable[Any] | None
    test_loader: Iterable[Any] | None
    validate_fn: ScoreFunction | None
    test_fn: ScoreFunction | None
    higher_is_better: bool
    outputs: OutputKind | list[OutputKind] | dict[str, OutputKind] | None
    image: ImageSteps | None = None
    sound: SoundSteps | None = None
    classes: list[str] | None = None

    @property
    def feeds_the_module(self) -> bool:
        """Whether the user's own functions call it, with data that we never see."""
        return bool(self.train_epoch_fn or self.validate_fn)

    @property
    def has_own_loss(self) -> bool:
        return bool(self.loss_fn or self.train_epoch_fn)

    def idle(self, settings: Settings, delivers: bool, trains: bool) -> list[Notice]:
        """Warnings for those that the rest of the call leaves without effect."""
        only_distills = settings.training.distillation.weight == 1 and not settings.training.epochs
        rules = [
            (
                (self.image or self.sound) and not delivers,
                "preprocessing",
                "it goes into the delivered files, and there is no out",
            ),
            (
                self.loss_fn and trains and only_distills,
                "loss_fn",
                "the teacher has all of the weight",
            ),
            *(
                (getattr(self, name) and not trains, name, "nothing is trained")
                for name in ("loss_fn", "train_epoch_fn", "configure_optimizers_fn")
            ),
        ]
        return [no_effect(name, why) for applies, name, why in rules if applies]

    def settings(self, **sections: Any) -> Settings:
        """Raises `InputError` for an argument that is missing, or that would be ignored."""
        sections = {name: section for name, section in sections.items() if section is not None}
        if self.validate_fn and isinstance(budget := sections.get("budget", {}), Mapping):
            sections["budget"] = {"metric": CUSTOM_METRIC, **budget}
        try:
            given = Settings.model_validate(sections)
        except ValidationError as error:
            raise InputError.from_validation(error) from None
        given = given.settled(given.task or task_of_kinds(self.outputs) or given.budget.task)
        for is_wrong, field, cause in (*self._training_rules(given), *self._scoring_rules(given)):
            if is_wrong:
                raise InputError(f"{field} {cause}.", code="invalid_arguments", field=field)
        return given

    def _training_rules(self, settings: Settings) -> list[tuple[Any, str, str]]:
        theirs, given = self.train_epoch_fn, settings.training.model_fields_set
        no_loader = self.train_loader is None
        return [
            (not theirs and no_loader, "train_loader", "is needed, or else train_epoch_fn"),
            (theirs and self.loss_fn, "loss_fn", "is not used when train_epoch_fn trains"),
            (
                theirs and not self.configure_optimizers_fn,
                "configure_optimizers_fn",
                "is needed with train_epoch_fn, because each cut makes new parameters",
            ),
            (
                no_loader and self.calibration_loader is None,
                "calibration_loader",
                "or train_loader is needed, to measure the channels on real inputs",
            ),
            (
                theirs and "distillation" in given and settings.training.distillation.weight,
                "training.distillation",
                "is off when train_epoch_fn trains",
            ),
            (
                theirs and COMPRESSORS.load(settings.compression.algorithm).has_penalty,
                "compression.algorithm",
                f"{settings.compression.algorithm} adds to the loss, so it needs loss_fn, not "
                "train_epoch_fn",
            ),
            *(
                (
                    self.configure_optimizers_fn and key in given,
                    f"training.{key}",
                    "is not used with configure_optimizers_fn. Set it there",
                )
                for key in ("optimizer", "weight_decay")
            ),
            (settings.training.batch_size, "training.batch_size", "is the loader's. Set it there"),
            (settings.training.class_weights, "training.class_weights", "belongs in loss_fn"),
            (
                missing := TASKS.load(settings.task_name).beyond_loaders,
                "task",
                f"{settings.task_name} needs {missing}, so it needs a job with a dataset",
            ),
            (settings.training.federated, "training.federated", "needs a job with a dataset"),
        ]

    def _scoring_rules(self, settings: Settings) -> list[tuple[Any, str, str]]:
        theirs, budget = self.validate_fn, settings.budget
        is_an_error = budget.is_an_error
        return [
            (
                bool(theirs) == (self.validation_loader is not None),
                "validation_loader",
                "or validate_fn is needed, but not both",
            ),
            (theirs and self.test_loader is not None, "test_loader", "goes with validation_loader"),
            (not theirs and self.test_fn, "test_fn", "goes with validate_fn"),
            (
                budget.metric in TASK_FACTS[settings.task_name].metrics_of_pairs,
                "budget.metric",
                f"{budget.metric} needs pairs of texts, so it needs a job with a dataset",
            ),
            (theirs and budget.also, "budget.also", "needs validation_loader, not validate_fn"),
            (
                not theirs and not self.higher_is_better and not is_an_error,
                "higher_is_better",
                f"is False, but a higher {budget.metric} is better. Set budget's metric",
            ),
            (
                theirs and self.higher_is_better and is_an_error,
                "higher_is_better",
                f"must be False for {budget.metric}",
            ),
        ]
