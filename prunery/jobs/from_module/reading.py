"""From the user's module, loaders and functions to a workload."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from prunery.core.workload import HeldOut, UserCode, Workload
from prunery.data.images.framing import check_channels, of_one_size
from prunery.data.labels import with_scale
from prunery.inference.pixels import pair
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.loaders import HalfOf, LoaderFeed, in_half
from prunery.jobs.from_module.other_tasks import (
    outputs_of_task,
    with_class_names,
)
from prunery.jobs.from_module.outputs import (
    Answered,
    are_one_hot,
    describe_outputs,
    may_hold_classes,
)
from prunery.jobs.from_module.user_scores import FunctionScorer, HalfScorer
from prunery.jobs.from_module.working_copy import answer_to, has_other_floats, working_copy
from prunery.jobs.workload import build_workload, choose, refuse_empty_budgets
from prunery.models.copying import detached_copy, moved
from prunery.models.example_call import register_dataclasses, tensors_and_places
from prunery.models.names import leaf_names, output_names
from prunery.models.network import Model, tensors_in
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.report import SplitInfo
from prunery.spec.seams import READERS, TASK_FACTS, TASKS
from prunery.spec.settings import Settings

LABEL_KEYS = ("labels", "label", "targets", "target", "y")


class ModuleReader:
    """Works on a copy of the module."""

    def __init__(self, module: nn.Module, example: Any, given: Arguments, settings: Settings):
        self._given, self._settings = given, settings
        # The user's own functions would go on feeding it in its old precision.
        self._as_float32 = has_other_floats(module) and not given.feeds_the_module
        if given.feeds_the_module and any(w.dtype == torch.bfloat16 for w in module.parameters()):
            raise InputError(
                "A module in bfloat16 cannot be converted for a runtime. Pass module.float(), and "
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
        self._task = settings.task_name
        self._needs_labels = settings.purpose.needs_labels
        self._outputs = with_class_names(self._describe_outputs(), given.classes, self._task)

    def _describe_outputs(self) -> list[OutputSpec]:
        """From the module's answer to the first batch that has labels which we read."""
        given, settings, names = self._given, self._settings, self._output_names
        if self._task in READERS or not self._needs_labels:
            answers = dict(zip(names, tensors_in(self._answer), strict=True))
            return outputs_of_task(answers, given, self._task)
        train = None if given.has_own_loss else self._feed("train_loader")
        feed = self._feed("validation_loader") or train
        if not feed:
            named = dict(zip(names, tensors_in(self._answer), strict=True))
            return describe_outputs(lambda: [(named, {})], given, settings)

        def answered() -> Iterator[Answered]:
            for batch in feed.ordered():
                answers = tensors_in(answer_to(self._network, batch.inputs, feed.name))
                yield dict(zip(names, answers, strict=True)), batch.targets

        named, labels = next(answered())
        self._one_hot = {
            name
            for name in labels
            if may_hold_classes(name, names, given, settings)
            and are_one_hot(named[name], (each.targets[name] for each in feed.ordered()))
        }
        outputs = describe_outputs(answered, given, settings)
        return [_with_scale(each, feed) for each in outputs] if train else outputs

    def workload(self, device: str) -> Workload:
        given = self._given
        train = self._feed("train_loader", labelled=not given.has_own_loss)
        calibration = self._feed("calibration_loader", labelled=False) or train
        validation, test = self._feed("validation_loader"), self._feed("test_loader")
        if calibration is None:
            raise ValueError("There is no loader to calibrate on.")
        feeds = {"train": train, "validation": validation, "test": test}
        inputs = self._describe_inputs([calibration, *filter(None, feeds.values())])
        for feed in filter(None, (calibration, *feeds.values())):
            answer_to(self._network, feed.first(1)[0].inputs, feed.name)
        settings, batch_size = self._settings, len((train or calibration).first(1)[0])
        sizes = {name: len(feed) for name, feed in feeds.items() if feed is not None}
        names = ["train", "validation", *(["test"] if test or given.test_fn else [])]
        held_out = self._held_out(validation, test)
        refuse_empty_budgets(settings, self._outputs, held_out.labels)
        has_maps = any(output.ndim > 2 for output in tensors_in(self._answer))
        return build_workload(
            settings,
            choose(settings, {}, device, batch_size),
            Model(self._network, trained=True, is_users_code=True),
            self._preprocessing(inputs),
            calibration,
            # The user's own code may `view` an output, which the faster layout would break.
            keeps_layout=bool(given.train_epoch_fn) or has_maps,
            train=train,
            held_out=held_out,
            labelled=frozenset(
                each.name for each in self._outputs if each.kind != "values" or each.std
            ),
            learns_labels=self._needs_labels and TASK_FACTS[self._task].learns_labels,
            splits={name: SplitInfo(samples=sizes.get(name), origin="given") for name in names},
            user=UserCode(
                _on_device(given.loss_fn, device),
                given.train_epoch_fn,
                given.configure_optimizers_fn,
                given.higher_is_better,
            ),
        )

    def _preprocessing(self, inputs: list[InputSpec]) -> Preprocessing:
        image, (*_, height, width) = self._given.image, [None, *inputs[0].shape]
        if image is not None:
            if len(inputs[0].shape) != 4 or not (height and width):
                cause = "preprocessing needs images of one size: (batch, channels, height, width)."
                raise InputError(cause, field="preprocessing")
            image = of_one_size(image, (height, width))
            if (size := pair(image.crop or image.resize or 0)) != (height, width):
                cause = (
                    f"preprocessing makes images of {size}, but the module gets {height, width}."
                )
                raise InputError(cause, field="preprocessing")
            if channels := inputs[0].shape[1]:
                check_channels(image, channels)
        sound, outputs = self._given.sound, self._outputs
        return Preprocessing(
            task=self._task, inputs=inputs, outputs=outputs, image=image, sound=sound
        )

    def _feed(self, name: str, labelled: bool = True) -> LoaderFeed | None:
        loader: Iterable[Any] | None = getattr(self._given, name)
        if loader is None:
            return None
        read = self._labels_by_output if labelled else lambda targets: targets
        return LoaderFeed(loader, name, self._example, read, as_float32=self._as_float32)

    def _labels_by_output(self, targets: Any) -> dict[str, Any]:
        names = self._output_names
        if (frames := TASKS.load(self._task).frames_in(targets, self._needs_labels)) is not None:
            return {names[0]: frames}
        if not self._needs_labels:
            return {}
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

    def _held_out(self, validation: LoaderFeed | None, test: LoaderFeed | None) -> HeldOut:
        given, seed = self._given, self._settings.training.seed
        certifies = self._settings.budget.confidence is not None
        if validation is not None:
            halves = HalfOf(validation, False, seed), HalfOf(validation, True, seed)
            labels = _one_label_each(validation)
            if not certifies:
                return HeldOut(validation, None, test, len(validation), labels)
            rng = np.random.default_rng(seed)
            counts = [len(y) for y in labels.values() if y is not None]
            steers = in_half(rng, counts[0] if counts else len(validation), second=False)
            labels = {name: None if y is None else y[steers] for name, y in labels.items()}
            return HeldOut(validation, halves, test, int(steers.sum()), labels)
        assert given.validate_fn is not None
        whole = FunctionScorer(given.validate_fn, "validate_fn", self._network, self._answer)
        parts = HalfScorer(whole, False, seed), HalfScorer(whole, True, seed)
        tested = replace(whole, function=given.test_fn, name="test_fn") if given.test_fn else None
        return HeldOut(whole, parts if certifies else None, tested, None, {})


def _on_device(loss: Any, device: str) -> Any:
    """A loss such as `CrossEntropyLoss(weight=...)` holds tensors."""
    held = loss.state_dict().values() if isinstance(loss, nn.Module) else ()
    is_elsewhere = any(tensor.device.type != device for tensor in held)
    return moved(detached_copy(loss), torch.device(device)) if is_elsewhere else loss


def _with_scale(output: OutputSpec, feed: LoaderFeed) -> OutputSpec:
    """Targets in large units would otherwise drown out the teacher, and any other head."""
    first = feed.first(1)[0].targets.get(output.name)
    if output.kind != "values" or not isinstance(first, Tensor) or first.ndim > 2:
        return output
    rows = [batch.targets[output.name].reshape(len(batch), -1) for batch in feed.ordered()]
    if len({each.shape[1] for each in rows}) > 1:
        rows = [each.reshape(-1, 1) for each in rows]  # A value for each position of a sequence.
    return with_scale(output, torch.cat(rows).double().cpu().numpy())


def _gathered(feed: LoaderFeed, name: str) -> np.ndarray:
    return torch.cat([batch.targets[name].cpu() for batch in feed.ordered()]).numpy()


def _one_label_each(feed: LoaderFeed) -> dict[str, np.ndarray | None]:
    first = feed.first(1)[0].targets
    are_flat = {name: isinstance(y, Tensor) and y.squeeze(-1).ndim < 2 for name, y in first.items()}
    return {name: _gathered(feed, name) if is_flat else None for name, is_flat in are_flat.items()}


def _shapes(inputs: tuple[Tensor, ...]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(tensor.shape) for tensor in inputs)
