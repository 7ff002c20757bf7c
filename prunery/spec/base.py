"""Base classes for what users write and what Prunery writes."""

import re
from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from prunery.spec.errors import suggestion

FROM_A_SERVER = "from a server"
"""The validation context for an answer that a later version may have written."""
MOST_UNKNOWN_KEYS = 10
FORM = re.compile(r"(constrained-)?(int|float|str|bool)|[\w-]+\[.*\]")
"""How pydantic names one side of a union."""
GROWING_FIELDS = (
    *("device", "export", "files", "model", "origin", "outcome", "phase", "precision"),
    *("status", "stop_reason", "verdict", "weighting"),
)


class Section(BaseModel):
    """A part of a job. It refuses an unknown key and offers the nearest valid one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
    )

    @model_validator(mode="wrap")
    @classmethod
    def _name_each_fault(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Gives every key's fault, so that one attempt shows all that needs mending."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [str(key) for key in given if key not in known] if isinstance(given, dict) else []
        faults = [
            _fault(key.split("."), f"Unknown key. {suggestion(key, known)}")
            for key in unknown[:MOST_UNKNOWN_KEYS]
        ]
        try:
            section = validate({k: v for k, v in given.items() if k in known} if unknown else given)
        except ValidationError as error:
            found = error.errors(include_input=False)
            if unknown:  # A key that seems to be missing is probably the misspelt one.
                found = [at for at in found if (at["type"], len(at["loc"])) != ("missing", 1)]
            for _, alike in groupby(found, lambda at: list(takewhile(_is_a_key, at["loc"]))):
                faults.append(_as_one(list(alike)))
        if faults:
            raise ValidationError.from_exception_data("Job", faults)
        return section


class Record(BaseModel):
    """Something that Prunery reports. Readers ignore keys that a later version adds."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, protected_namespaces=())

    @field_validator(*GROWING_FIELDS, mode="wrap", check_fields=False)
    @classmethod
    def _let_enumerations_grow(
        cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return validate(given)
        except ValidationError as error:
            kinds = {fault["type"] for fault in error.errors()}
            if info.context == FROM_A_SERVER and kinds == {"literal_error"}:
                return given
            raise


def refusal(field: str, message: str) -> ValidationError:
    """An error to raise from a section's validator, located at one of its dotted keys."""
    return ValidationError.from_exception_data("Job", [_fault(field.split("."), message)])


def _fault(place: Iterable[str | int], message: str) -> InitErrorDetails:
    cause = PydanticCustomError("invalid_setting", "{message}", {"message": message})
    return InitErrorDetails(type=cause, loc=tuple(place), input=None)


def _is_a_key(part: str | int) -> bool:
    return not FORM.fullmatch(str(part))


def _as_one(faults: list[ErrorDetails]) -> InitErrorDetails:
    """pydantic reports each form that a key may take. The one that fitted furthest is meant."""
    places = [list(filter(_is_a_key, fault["loc"])) for fault in faults]
    deepest = max(places, key=len)
    causes = (fault["msg"] for fault, at in zip(faults, places, strict=True) if at == deepest)
    first, *others = dict.fromkeys(causes)
    if faults[0]["type"] == "missing" and not others:
        return InitErrorDetails(type="missing", loc=tuple(deepest), input=None)
    message = ", or ".join([first, *(each.removeprefix("Input should be ") for each in others)])
    return _fault(deepest, message)
