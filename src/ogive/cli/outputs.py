"""Checks on the files that a command will write, made before any work is done."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ogive.errors import DataError

PICTURES, PAGES = (".png", ".svg", ".pdf"), (".html", ".htm")


def check_outputs(outputs: Mapping[str, tuple[Path | None, Sequence[str]]], inputs: Iterable[Path | None]) -> None:
    """`outputs` gives each option's path, and the suffixes that it may have."""
    taken = {path.resolve(): "an input" for path in inputs if path is not None}
    for option, (path, suffixes) in outputs.items():
        if path is None:
            continue
        full = path.resolve()
        for other, what in taken.items():
            if full.is_relative_to(other) or (full.exists() and other.exists() and full.samefile(other)):
                raise DataError(f"{option} {path} would overwrite {what}. Choose another name.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise DataError(f"{option} names a file that ends in {' or '.join(suffixes)}, not {path}.")
        if not full.parent.is_dir():
            raise DataError(f"{option} {path} is in a folder that does not exist.")
        taken[full] = f"the file of {option}"
