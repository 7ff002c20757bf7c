"""A module's outputs, for a task that says what they hold."""

from typing import Any

from torch import Tensor

from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.outputs import output_spec
from prunery.spec.errors import InputError
from prunery.spec.model import kinds_by_name
from prunery.spec.preprocessing import ONE_OF_CLASSES, OutputSpec, first_with_classes
from prunery.spec.seams import READERS, TASK_FACTS, TASKS
from prunery.tasks.base import Task


def outputs_of_task(answers: dict[str, Tensor], given: Arguments, task: str) -> list[OutputSpec]:
    rules: type[Task] = TASKS.load(task)
    usual: Any = (len(answers) > 1 and list(rules.joint_outputs)) or TASK_FACTS[task].outputs
    kinds = kinds_by_name(given.outputs or usual, list(answers), "outputs")
    by_kind: dict[str, Tensor] = {kind: answers[name] for name, kind in kinds.items()}
    outputs = []
    for name, answer in answers.items():
        spec: dict[str, Any] = {"name": name, "kind": (kind := kinds.get(name, "values"))}
        if task not in READERS and not rules.joint_outputs:
            outputs.append(output_spec(name, kind, answer, rules.class_axis))
            continue
        if kind in ONE_OF_CLASSES and not rules.joint_outputs:
            spec["class_axis"] = rules.class_axis
        if rules.joint_outputs or "class_axis" in spec:
            spec["classes"] = [str(at) for at in range(rules.classes_in(answer, by_kind))] or None
        outputs.append(OutputSpec.model_validate(spec))
    return outputs


def with_class_names(
    outputs: list[OutputSpec], names: list[str] | None, task: str
) -> list[OutputSpec]:
    rules: type[Task] = TASKS.load(task)
    if names is None:
        if rules.classes_needed:
            raise InputError(f"classes must list {rules.classes_needed}.", field="classes")
        return outputs
    first = first_with_classes(each.kind for each in outputs)
    count = 0 if first is None else len(outputs[first].classes or ()) or outputs[first].width or 0
    if count != len(names):
        raise InputError(f"The module has {count} classes, not {len(names)}.", field="classes")
    return [
        each.model_copy(update={"classes": names}) if at == first or rules.joint_outputs else each
        for at, each in enumerate(outputs)
    ]
