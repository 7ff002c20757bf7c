"""From the user's module, loaders and functions to a workload."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from prunery.models.example_call import register_dataclasses, tensors_and_places
from prunery.models.names import leaf_names, output_names
from prunery.models.network import Model, tensors_in
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.report import SplitInfo
from prunery.spec.settings import Settings
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.choices import with_choices
from prunery.trainer.in_process.arguments import Arguments
from prunery.trainer.in_process.loaders import HalfOf, LoaderFeed
from prunery.trainer.in_process.module_outputs import (
    Answered,
    are_one_hot,
    describe_outputs,
    may_hold_classes,
)
from prunery.trainer.in_process.user_scores import FunctionScorer, HalfScorer
from prunery.trainer.in_process.working_copy import answer_to, has_other_floats, working_copy
from prunery.trainer.tasks.base import Objective, Scorer, Task, Teaching
from prunery.trainer.tasks.labelled import chance_score
from prunery.trainer.tasks.metrics import Metric
from prunery.trainer.tasks.objective import DistillingObjective, loss_of_heads
from prunery.trainer.tasks.outputs import head_for
from prunery.trainer.tasks.scoring import FeedScorer, metrics_for
from prunery.trainer.tasks.teacher import Teacher
from prunery.trainer.tuners.base import FineTuner
from prunery.trainer.tuners.central import CentralTuner, pauses_for
from prunery.trainer.tuners.user import UserTuner
from prunery.trainer.workload import Workload

LABEL_KEYS = ("labels", "label", "targets", "target", "y")


class ModuleJob:
    """Works on a copy of the module."""

    def __init__(self, module: nn.Module, example: Any, given: Arguments, settings: Settings):
        self._given, self._settings = given, settings
        # The user's own functions would go on feeding it in its old precision.
        self._as_float32 = has_other_floats(module) and not given.feeds_the_module
        if given.feeds_the_module and any(w.dtype == torch.bfloat16 for w in module.parameters()):
            raise InputError(
                "A module in bfloat16 cannot be converted to OpenVINO. Pass module.float(), and "
                "feed it float32 in your functions.",
                field="module",
            )
        self._network = working_copy(module, example, as_float32=self._as_float32)
        tensors, places = tensors_and_places(self._network.arguments.arguments)
        self._example = dict(zip(leaf_names(places), tensors, strict=True))
        self._answer = answer_to(self._network, self._network.example, "example_input")
        if not any(weights.requires_grad for weights in self._network.parameters()):
            self._network.requires_grad_(True)
        register_dataclasses(self._answer)
        self._output_names = output_names(tensors_and_places(self._answer)[1])
        if not self._output_names:
            raise InputError("The module returns no tensor, nor a tuple or dict of tensors.")
        self._one_hot: set[str] = set()
        self._outputs = self._describe_outputs()

    def _describe_outputs(self) -> list[OutputSpec]:
        """From the module's answer to the first batch that has labels which we read."""
        given, budget, names = self._given, self._settings.budget, self._output_names
        trains_on_labels = given.loss_fn is None and given.train_epoch_fn is None
        feed = self._feed("validation_loader") or (trains_on_labels and self._feed("train_loader"))
        if not feed:
            named = dict(zip(names, tensors_in(self._answer), strict=True))
            return describe_outputs(lambda: [(named, {})], given, budget)

        def answered() -> Iterator[Answered]:
            for batch in feed.ordered():
                answers = tensors_in(answer_to(self._network, batch.inputs, feed.name))
                yield dict(zip(names, answers, strict=True)), batch.targets

        named, labels = next(answered())
        self._one_hot = {
            name
            for name in labels
            if may_hold_classes(name, names, given, budget)
            and are_one_hot(named[name], (each.targets[name] for each in feed.ordered()))
        }
        return describe_outputs(answered, given, budget)

    def workload(self) -> Workload:
        given = self._given
        labelled = given.loss_fn is None and given.train_epoch_fn is None
        train = self._feed("train_loader", labelled)
        calibration = self._feed("calibration_loader", labelled=False) or train
        validation, test = self._feed("validation_loader"), self._feed("test_loader")
        if calibration is None:
            raise ValueError("There is no loader to calibrate on.")
        feeds = {"train": train, "validation": validation, "test": test}
        inputs = self._describe_inputs([calibration, *filter(None, feeds.values())])
        for feed in filter(None, (calibration, *feeds.values())):
            answer_to(self._network, feed.first(1)[0].inputs, feed.name)
        first = calibration.first(1)[0]
        settings = with_choices(
            self._settings, {"training.batch_size": len((train or calibration).first(1)[0])}
        )
        accelerator = Accelerator.for_model(self._network, first.inputs, settings.training.device)
        if given.train_epoch_fn or any(output.ndim > 2 for output in tensors_in(self._answer)):
            # The user's own code may `view` an output, which the faster layout would break.
            accelerator = replace(accelerator, channels_last=False)
        accelerator.place(self._network)
        sizes = {name: len(feed) for name, feed in feeds.items() if feed is not None}
        names = ["train", "validation", *(["test"] if test or given.test_fn else [])]
        return Workload(
            settings,
            Model(self._network, trained=True, may_branch=True),
            Preprocessing(inputs=inputs, outputs=self._outputs),
            self._task(train, validation, test, accelerator),
            self._tuner(settings, train, sizes, accelerator),
            train,
            calibration,
            accelerator,
            splits={name: SplitInfo(samples=sizes.get(name), origin="given") for name in names},
        )

    def _feed(self, name: str, labelled: bool = True) -> LoaderFeed | None:
        loader: Iterable[Any] | None = getattr(self._given, name)
        if loader is None:
            return None
        read = self._labels_by_output if labelled else lambda targets: targets
        return LoaderFeed(loader, name, self._example, read, as_float32=self._as_float32)

    def _labels_by_output(self, targets: Any) -> dict[str, Tensor]:
        names = self._output_names
        if isinstance(targets, Mapping):
            usual = (targets[key] for key in LABEL_KEYS if key in targets)
            labels = {name: targets[name] for name in names if name in targets}
            labels = labels or dict(zip(names[:1], usual, strict=False))
        else:
            labels = dict(zip(names, tensors_in(targets), strict=False))
        if not labels:
            raise InputError(
                f"A loader's batch has no labels for the outputs ({', '.join(names)}). Give them "
                "after the inputs, in order or by name, or pass loss_fn and validate_fn.",
                code="invalid_loader",
            )
        rows = {name: y for name, y in labels.items() if name in self._one_hot and y.ndim == 2}
        return labels | {name: y.max(1).indices for name, y in rows.items()}

    def _describe_inputs(self, feeds: Sequence[LoaderFeed]) -> list[InputSpec]:
        """An axis is free if any two batches differ in it, of the loaders or of `validate_fn`."""
        seen = {_shapes(batch.inputs) for feed in dict.fromkeys(feeds) for batch in feed.ordered()}
        if (validate := self._given.validate_fn) is not None:

            def noting(*inputs: Tensor) -> tuple[Tensor, ...]:
                seen.add(_shapes(inputs))
                return self._network(*inputs)

            FunctionScorer(validate, "validate_fn", self._network, self._answer).of(noting)
        specs, first = [], feeds[0].first(1)[0].inputs
        for (name, example), fed, *shapes in zip(self._example.items(), first, *seen, strict=True):
            if odd := [shape for shape in shapes if len(shape) != example.ndim]:
                raise InputError(
                    f"The input '{name}' has the shape {tuple(example.shape)} in example_input "
                    f"and {odd[0]} in a loader. Pass a batch as the example.",
                    field="example_input",
                )
            axes = [set(sizes) for sizes in zip(example.shape, *shapes, strict=True)][1:]
            shape = [None, *(sizes.pop() if len(sizes) == 1 else None for sizes in axes)]
            specs.append(
                InputSpec(name=name, dtype=str(fed.dtype).removeprefix("torch."), shape=shape)
            )
        return specs

    def _task(
        self,
        train: LoaderFeed | None,
        validation: LoaderFeed | None,
        test: LoaderFeed | None,
        accelerator: Accelerator,
    ) -> Task:
        given, settings = self._given, self._settings
        heads = [head_for(output) for output in self._outputs]
        classifying = {output.name for output in self._outputs if output.kind != "values"}

        def objective(teaching: Teaching | None) -> Objective | None:
            if given.train_epoch_fn or train is None:
                return None
            teacher = None if teaching is None else Teacher(teaching, train, accelerator)
            loss, distillation = (
                given.loss_fn or loss_of_heads(heads),
                settings.training.distillation,
            )
            return DistillingObjective(loss, heads, classifying, distillation, teacher)

        whole: Scorer
        held_out: Scorer | None
        chance = None
        if validation is not None:
            labelled = validation.first(1)[0].targets
            metrics = metrics_for(settings.budget.allowances, self._outputs, labelled)
            chance = self._chance(validation, metrics[0])
            directions = tuple(metric.higher_is_better for metric in metrics)
            whole, held_out = (
                FeedScorer(validation, metrics, 0),
                FeedScorer(test, metrics, 0) if test else None,
            )
        elif given.validate_fn is not None:
            directions = (given.higher_is_better,)
            whole = FunctionScorer(given.validate_fn, "validate_fn", self._network, self._answer)
            held_out = given.test_fn and replace(whole, function=given.test_fn, name="test_fn")
        if settings.budget.confidence is None:
            return Task(objective, directions, whole, whole, None, held_out, chance)
        seed = settings.training.seed
        first, second = (
            FeedScorer(HalfOf(validation, half, seed), metrics, 0)
            if validation is not None
            else HalfScorer(whole, half, seed)
            for half in (False, True)
        )
        return Task(objective, directions, whole, first, second, held_out, chance)

    def _chance(self, validation: LoaderFeed, metric: Metric) -> float | None:
        """Left unknown unless each sample has one label."""
        if validation.first(1)[0].targets[metric.output].squeeze(-1).ndim > 1:
            return None
        labels = [batch.targets[metric.output].cpu() for batch in validation.ordered()]
        output = self._outputs[self._output_names.index(metric.output)]
        return chance_score(metric, output, torch.cat(labels).numpy())

    def _tuner(
        self,
        settings: Settings,
        train: LoaderFeed | None,
        sizes: dict[str, int],
        accelerator: Accelerator,
    ) -> FineTuner:
        given = self._given
        if given.configure_optimizers_fn is not None:
            configure, device = given.configure_optimizers_fn, accelerator.device
            return UserTuner(configure, given.train_epoch_fn, train, device)
        if train is None:
            raise ValueError("There is no loader to train on.")
        pauses = pauses_for(len(train), sizes.get("validation", len(train)), settings.training)
        return CentralTuner(train, settings.training, accelerator, pauses, pretrained=True)


def _shapes(inputs: tuple[Tensor, ...]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(tensor.shape) for tensor in inputs)
