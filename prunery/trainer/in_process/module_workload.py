"""From the user's module, loaders and functions to a workload."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from prunery.models.example_call import ExampleCall, tensors_and_places
from prunery.models.names import leaf_names, output_names
from prunery.models.network import Model, tensors_in
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.report import SplitInfo
from prunery.spec.settings import Settings
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.choices import with_choices
from prunery.trainer.in_process.arguments import Arguments
from prunery.trainer.in_process.loaders import LoaderFeed
from prunery.trainer.in_process.module_outputs import describe_outputs, register_dataclasses
from prunery.trainer.in_process.user_scores import FunctionScorer, HalfScorer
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

BATCHES_FOR_SHAPES = 4


class ModuleJob:
    """Works on a copy of the module."""

    def __init__(self, module: nn.Module, example: Any, given: Arguments, settings: Settings):
        self._given, self._settings = given, settings
        self._network = ExampleCall(deepcopy(module), example).eval()
        self._network.arguments = deepcopy(self._network.arguments)
        self._example, places = tensors_and_places(self._network.arguments.arguments)
        self._input_names = leaf_names(places)
        device = next(self._network.parameters()).device
        with torch.no_grad():
            self._answer = self._network.call_body(*(x.to(device) for x in self._example))
        if not any(weights.requires_grad for weights in self._network.parameters()):
            self._network.requires_grad_(True)
        register_dataclasses(self._answer)
        self._output_names = output_names(tensors_and_places(self._answer)[1])
        if not self._output_names:
            raise InputError("The module returns no tensor, nor a tuple or dict of tensors.")
        self._outputs = self._describe_outputs()

    def _describe_outputs(self) -> list[OutputSpec]:
        """From the module's answer to the first batch that has labels which we read."""
        given = self._given
        trains_on_labels = given.loss_fn is None and given.train_epoch_fn is None
        feed = self._feed("validation_loader") or (trains_on_labels and self._feed("train_loader"))
        answers, labels = tensors_in(self._answer), {}
        if feed:
            batch = feed.first(1)[0].to(answers[0].device)
            with torch.no_grad():
                answers, labels = self._network(*batch.inputs), batch.targets
        named = dict(zip(self._output_names, answers, strict=True))
        return describe_outputs(named, labels, given, self._settings.budget)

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
            Model(self._network, trained=True),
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
        if labelled:
            return LoaderFeed(loader, name, self._input_names, self._labels_by_output)
        return LoaderFeed(loader, name, self._input_names)

    def _labels_by_output(self, targets: Any) -> dict[str, Tensor]:
        names = self._output_names
        if isinstance(targets, Mapping):
            labels = {name: targets[name] for name in names if name in targets}
        else:
            labels = dict(zip(names, tensors_in(targets), strict=False))
        if not labels:
            raise InputError(
                f"A loader's batch has no labels for the outputs ({', '.join(names)}). Give them "
                "after the inputs, in order or by name, or pass loss_fn and validate_fn.",
                code="invalid_loader",
            )
        return labels

    def _describe_inputs(self, feeds: Sequence[LoaderFeed]) -> list[InputSpec]:
        """An axis is free if the loaders' first batches and the example differ in it."""
        batches = [batch.inputs for feed in feeds for batch in feed.first(BATCHES_FOR_SHAPES)]
        specs = []
        for name, *tensors in zip(self._input_names, self._example, *batches, strict=True):
            if len({tensor.ndim for tensor in tensors}) > 1:
                raise InputError(
                    f"The input '{name}' has the shape {tuple(tensors[0].shape)} in example_input "
                    f"and {tuple(tensors[-1].shape)} in a loader. Pass a batch as the example.",
                    field="example_input",
                )
            axes = [set(sizes) for sizes in zip(*(x.shape[1:] for x in tensors), strict=True)]
            shape = [None, *(sizes.pop() if len(sizes) == 1 else None for sizes in axes)]
            dtype = str(tensors[1].dtype).removeprefix("torch.")
            specs.append(InputSpec(name=name, dtype=dtype, shape=shape))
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
        first, second = (HalfScorer(whole, half, settings.training.seed) for half in (False, True))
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
