"""Which files a Parquet path stands for, and the keys that their folders spell."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow

from ogive.data.arrow import with_exact_type
from ogive.errors import DataError

_SUFFIXES = (".parquet", ".pq", ".parq")
#: Tables that keep the files of rows which were since changed or deleted, by the folder that gives them away.
_VERSIONED = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {name} as Parquet: {str(error).strip()}") from None


def is_parquet(path: Path) -> bool:
    """A folder, or a file that is named as Parquet or begins as Parquet does."""
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    if not path.is_dir():
        return [path]
    from pyarrow import dataset

    with reading(path):
        listed = [Path(file) for file in dataset.dataset(path, pyarrow.schema([]), "parquet").files]
    _refuse_versioned(path, listed)
    if dead := [own for own in path.rglob("[!._]*") if not own.exists()]:
        raise DataError(f"{dead[0]} is a link that leads nowhere, so rows may be missing. Mend or remove it.")
    # A file that links also lead to is read once, under its own name.
    listed.sort(key=lambda file: (file.is_symlink(), len(file.parts)), reverse=True)
    listed = list({file.resolve(): file for file in listed}.values())
    # Notes and logs may lie beside the data. A file that is named like the others is data, even if it is damaged.
    suffixes = {file.suffix for file in listed if is_parquet(file)}
    files = sorted((file for file in listed if file.suffix in suffixes), key=_natural)
    if not files:
        raise DataError(f"The folder {path} holds no Parquet files.")
    return files


def _refuse_versioned(path: Path, files: list[Path]) -> None:
    for folder in {path, *(above for file in files for above in file.absolute().parents)}:
        for mark, kind in _VERSIONED.items():
            if any(folder.glob(mark)):
                raise DataError(
                    f"{folder} is {kind} table, whose files include rows that were since changed or deleted. Read it "
                    "with its own library and pass the frame, or export it as plain Parquet."
                )


def _natural(file: Path) -> list[Any]:
    """part.2 comes before part.10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", str(file)))]


def partition_keys(root: Path, files: list[Path]) -> list[dict[str, Any]]:
    """Each file's keys, as numbers or dates if all the folders spell them so."""
    spelt = []
    for file in files:
        folders = (part.partition("=") for part in file.relative_to(root).parts[:-1])
        spelt.append({unquote(key): unquote(value) for key, mark, value in folders if mark})
    keys = {}
    for name in dict.fromkeys(name for own in spelt for name in own):
        values = [None if own.get(name) == "__HIVE_DEFAULT_PARTITION__" else own.get(name) for own in spelt]
        keys[name] = with_exact_type(pyarrow.array(values, pyarrow.string()))
    return [{name: values.take([i]) for name, values in keys.items()} for i in range(len(files))]
