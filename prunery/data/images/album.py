"""Finds the images that a table's cells name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from prunery.data.file_kinds import KINDS, MEDIA
from prunery.data.split_names import SplitName, split_named
from prunery.data.tables.table import Table

SAMPLED_ROWS = 1000

Clue = tuple[str, str | None]
"""Tells apart the images of one name: what is known of the one that is meant, and its value."""


class Album:
    """Finds an image by its path, its name, or its name without the suffix, in any letter case."""

    def __init__(self, files: list[str], classes: Iterable[str], unwraps: bool = False) -> None:
        """With `unwraps`, a folder around several splits, such as `training_data`, names none."""
        self.files, self._classes = files, set(classes)
        within: dict[str, set[SplitName]] = defaultdict(set)
        for file in files if unwraps else ():
            for (outer, _), (_, split) in combinations(self._named_folders(file), 2):
                within[outer].add(split)
        self._wrappers = {at for at, splits in within.items() if splits > {"train"}}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_clue: dict[tuple[str | Clue, ...], dict[Clue, list[str]]] = {}
        self._folders: set[str] = set()
        self._suffixes: set[str] = set()
        for file in files:
            folders, stem, suffix = _parts(file)
            self._by_stem[_key(stem)].append(file)
            self._folders.update(folders)
            self._suffixes.add(suffix)

    def named(self, cell: str, hints: Iterable[Clue] = ()) -> list[str]:
        """Those that fit the cell best, which may be another machine's path, and then the hints."""
        folders, stem, suffix = _parts(cell)
        found = self._by_stem.get(_key(stem), [])
        trail: tuple[str | Clue, ...] = (_key(stem),)
        # A folder or a suffix that no image has says only that they were moved or converted.
        needed: list[Clue] = [("suffix", suffix)] if suffix in self._suffixes else []
        needed += [("in", folder) for folder in folders[-1:] if folder in self._folders]
        for clue in (*needed, ("stem", stem), *_tails(folders), *hints):
            if len(found) > 1:
                nearer = self._sorted_out(trail, found).get(clue, [])
            elif found and clue in needed:
                nearer = found if clue in self._clues(found[0]) else []
            else:
                break
            if nearer or clue in needed:
                found, trail = nearer, (*trail, clue)
        return found

    def is_in(self, cell: str, split: SplitName) -> bool:
        return any(
            self.split_of(file) == split for file in self.named(cell, [("split", split)])[:1]
        )

    def column_in(self, table: Table) -> str | None:
        """The one that names the most images. Row numbers may too, so words rank above numbers."""
        sample = table.cells.iloc[:: len(table.cells) // SAMPLED_ROWS + 1]

        def evidence(column: str) -> tuple[bool, bool, int, bool]:
            cells = set(sample[column])
            hits = [cell for cell in cells if _key(_parts(cell)[1]) in self._by_stem]
            words = not all(map(str.isdigit, hits))
            # A table may list far more than was downloaded, but numbers match by chance.
            many = 2 * len(cells if words else hits) > len(sample)
            suffixed = any(_parts(cell)[2] for cell in hits)
            return many or suffixed, words, len(hits), not column.isdigit()

        best = max(table.columns, key=evidence)
        return best if evidence(best)[0] else None

    def split_of(self, file: str) -> SplitName | None:
        """By the outermost folder that names one: those within may be classes, called anything."""
        named = self._named_folders(file)
        return next((split for folder, split in named if folder not in self._wrappers), None)

    def _named_folders(self, file: str) -> list[tuple[str, SplitName]]:
        folders = file.split("/")[:-1]
        return [
            ("/".join(folders[: depth + 1]), split)
            for depth, folder in enumerate(folders)
            if folder not in self._classes and (split := split_named(folder))
        ]

    def _sorted_out(self, trail: tuple[str | Clue, ...], files: list[str]) -> dict[Clue, list[str]]:
        """Done once, since each of a thousand classes may have a 1.jpg."""
        if trail not in self._by_clue:
            self._by_clue[trail] = defaultdict(list)
            for file in files:
                for clue in set(self._clues(file)):
                    self._by_clue[trail][clue].append(file)
        return self._by_clue[trail]

    def _clues(self, file: str) -> Iterator[Clue]:
        folders, stem, suffix = _parts(file)
        yield "suffix", suffix
        yield from (("in", folder) for folder in folders)
        yield "stem", stem
        yield from _tails(folders)
        yield from (("below", "/".join(folders[:depth])) for depth in range(1, len(folders) + 1))
        yield "split", self.split_of(file)


def plain(path: str) -> str:
    """macOS saves an accent apart from its letter."""
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/")


def _parts(path: str) -> tuple[list[str], str, str]:
    *folders, name = plain(path).split("/")
    stem, _, suffix = name.rpartition(".")
    return (folders, stem, suffix) if stem and KINDS.get(suffix) in MEDIA else (folders, name, "")


def _key(stem: str) -> str:
    """Spreadsheets drop the zeros before a number."""
    return stem.lstrip("0") or "0" if stem.isdigit() else stem


def _tails(folders: list[str]) -> list[Clue]:
    return [("tail", "/".join(folders[-depth:])) for depth in range(1, len(folders) + 1)]
