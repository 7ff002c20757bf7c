"""Find the folder of a Hugging Face model: on the hub, on disk or in a zip."""

import json
import re
import zipfile
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from prunery.models.refusals import refusal
from prunery.spec.archives import DAMAGED, unpack
from prunery.spec.errors import InputError
from prunery.spec.limits import check_limit
from prunery.spec.model import HUB_NAME

CONFIG = "config.json"
MAX_CONFIG_BYTES = 64 << 20
VOCABULARIES = (
    "tokenizer.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*.codes",
)


def require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise refusal(
            f"This model needs the {package} package: pip install 'prunery[{extra}]'.",
            "missing_dependency",
        )


def is_hub_model(path: Path) -> bool:
    if path.is_dir():
        return (path / CONFIG).is_file()
    try:
        with zipfile.ZipFile(path) as archive:
            members = [PurePosixPath(name.replace("\\", "/")) for name in archive.namelist()]
    except (*DAMAGED, OSError, NotImplementedError, ValueError):
        return False
    return any(member.name == CONFIG and len(member.parts) <= 2 for member in members)


def fetch(name: str) -> Path:
    """Download from the hub. A `hub` that names a folder has become a `path` before this."""
    if not HUB_NAME.fullmatch(name):
        raise refusal(f"'{name}' is neither a folder nor a name such as microsoft/resnet-50.")
    require(*(("timm", "timm") if name.startswith("timm/") else ("transformers", "hub")))
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "model*.safetensors", "*.txt", *VOCABULARIES]
    try:
        folder = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["*/*"]))
        if (folder / "modules.json").is_file():
            snapshot_download(name, revision=folder.name, allow_patterns=["*Pooling/config.json"])
        return folder
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"'{name}' is not a folder, and cannot be downloaded from the Hugging Face hub "
            f"({reason}). Check the name and the connection, or give the model's folder as `path`.",
            code="hub_unavailable",
            field="model.hub",
        ) from error


def model_folder(path: Path, scratch: Path) -> Path:
    """Where the config is: `path` itself or, for a zip, a folder below `scratch`."""
    if not is_hub_model(path):
        raise refusal(f"{path.name} has no {CONFIG}. Save the model with save_pretrained().")
    if path.is_dir():
        return path
    unpack(path, scratch)
    configs = [*scratch.glob(CONFIG), *scratch.glob(f"*/{CONFIG}")]
    if configs[0].parent != scratch and len(configs) > 1:
        raise refusal(f"{path.name} holds several models. Zip only one.")
    return configs[0].parent


def read_settings(path: Path) -> Any:
    """A JSON config, without the keys by which it could name code or other files to load."""
    check_limit(path.name, path.stat().st_size, MAX_CONFIG_BYTES, "bytes")
    return json.loads(
        path.read_bytes(),
        object_hook=lambda entries: {
            key: value for key, value in entries.items() if not _leads_elsewhere(key, value)
        },
    )


def _leads_elsewhere(key: str, value: Any) -> bool:
    if not isinstance(value, str | list | dict):
        return False
    # A backbone may be one of timm's by its plain name, but never one to download.
    if key == "backbone":
        return not (isinstance(value, str) and re.fullmatch(r"\w+", value, re.ASCII))
    return key in ("auto_map", "vocab", "merges", "transformers_weights") or (
        key.endswith(("_file", "_files", "_path", "_implementation", "_implementation_internal"))
    )


def shards(folder: Path) -> list[Path]:
    files = [*folder.glob("model.safetensors")] or sorted(folder.glob("model-*.safetensors"))
    if not files:
        raise refusal(
            "The model has no model.safetensors, and pickled weights are never opened. Load it "
            "yourself, and save it again with save_pretrained().",
            "wrong_model_format",
        )
    return files
