"""Files that each hold one image or one recording."""

from pathlib import Path

from prunery.data.file_kinds import kind_of
from prunery.data.samples import Raw, Request


def media_files(
    folder: Path, request: Request, files: list[str], options: frozenset[str] = frozenset()
) -> Raw:
    if kind_of(files[0]) == "sound":
        from prunery.data.sound import SoundFiles

        return SoundFiles(folder, request.scratch, files, options)
    from prunery.data.images.files import ImageFiles

    return ImageFiles(folder, request.scratch, files, options)
