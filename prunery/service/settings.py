"""What an operator can set, each as a `PRUNERY_*` variable."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ByteSize, DirectoryPath, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from prunery.spec.errors import InputError

HAND_BACK_SECONDS = 15
"""How long a worker that is told to stop has, to hand its job back."""


class ServiceSettings(BaseSettings):
    """The settings of `prunery serve` and `prunery worker`. `docs/deploying.md` explains each."""

    model_config = SettingsConfigDict(
        env_prefix="PRUNERY_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        # The server hands these to its workers as JSON, and a time limit may be `inf`.
        ser_json_inf_nan="constants",
    )

    data_dir: Path = Path("prunery-data")
    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = Field(default=None, repr=False)

    api_token: str | None = Field(default=None, repr=False, pattern=r"^[!-~]+$")
    allow_unauthenticated: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = Field(default_factory=list)
    path_root: DirectoryPath | None = None
    allow_hub: bool = True

    max_upload_bytes: ByteSize = Field(default=ByteSize(20 * 2**30), gt=0)
    max_request_bytes: ByteSize = Field(default=ByteSize(4 * 2**20), gt=0)
    max_queued: int = Field(default=1000, ge=1)
    max_job_seconds: float = Field(default=7 * 24 * 3600, gt=0)
    max_task_seconds: float = Field(default=1800, gt=0)
    max_child_memory: ByteSize | None = Field(default=None, gt=0)
    max_tries: int = Field(default=5, ge=1)
    retention_days: float | None = Field(default=None, gt=0, le=36_500)

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(default=None, ge=1, le=1024)
    worker_timeout_seconds: float = Field(default=30, ge=1, le=86_400)
    child_command: Annotated[list[str], NoDecode] = Field(
        default=[sys.executable, "-P", "-m", "prunery.service.child"], min_length=1
    )
    log_format: Literal["auto", "json", "text"] = "auto"

    @field_validator("data_dir", "path_root")
    @classmethod
    def _resolved(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().resolve()

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _comma_separated(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("child_command", mode="before")
    @classmethod
    def _json_list(cls, command: Any) -> Any:
        try:
            return json.loads(command) if isinstance(command, str) else command
        except ValueError:
            raise ValueError('Give a JSON list, such as ["nice", "python", ...]') from None


def load_settings(**options: Any) -> ServiceSettings:
    """Read the environment. Options that are not None win over it."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return ServiceSettings(**given)
    except ValidationError as error:
        faults = (
            f"PRUNERY_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise InputError("\n".join(faults), code="invalid_setting") from None
