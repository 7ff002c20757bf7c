"""Writes a bundle from a result's folder."""

import shutil
from pathlib import Path
from typing import Literal

from prunery.reporting.bundle.contents import Layout, contents
from prunery.reporting.result_folder import make_folder
from prunery.reporting.stored_result import StoredResult
from prunery.spec.errors import InputError


def write_bundle(
    folder: Path, out: Path, layout: Layout | Literal["transformers"] = "python"
) -> None:
    result = StoredResult(folder)
    if layout == "transformers":
        from prunery.deployed.for_transformers import transformers_contents

        with result.loading(*result.report.model_files):
            files = transformers_contents(result)
    else:
        files = contents(result.report, result.preprocessing, layout)
    copied = {name: result.existing(at) for name, at in files.items() if isinstance(at, str)}
    make_folder(out)
    if any(out.iterdir()):
        raise InputError(
            f"{out} is not empty. Choose another folder.", code="out_holds_other_files"
        )
    for name, content in files.items():
        (path := out / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copyfile(copied[name], path)
