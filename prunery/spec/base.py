"""Base classes for what users write and what Prunery writes."""

from collections.abc import Iterable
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
from pydantic_core import InitErrorDetails, PydanticCustomError

from prunery.spec.errors import suggestion

FROM_A_SERVER = "from a server"
"""The validation context for an answer that a later version may have written."""
MOST_UNKNOWN_KEYS = 10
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
    def _refuse_unknown_keys(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Gives the other keys' faults too, so that one attempt shows all that needs mending."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [str(key) for key in given if key not in known] if isinstance(given, dict) else []
        if not unknown:
            return validate(given)
        faults = [
            _fault(key.split("."), f"Unknown key. {suggestion(key, known)}")
            for key in unknown[:MOST_UNKNOWN_KEYS]
        ]
        try:
            validate({key: value for key, value in given.items() if key in known})
        except ValidationError as error:
            # A key that seems to be missing is probably the misspelt one.
            others = [at for at in error.errors() if (at["type"], len(at["loc"])) != ("missing", 1)]
            faults += [_fault(fault["loc"], fault["msg"]) for fault in others]
        raise ValidationError.from_exception_data("Job", faults)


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
