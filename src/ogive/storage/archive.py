"""The zip file itself."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ogive.errors import DataError
from ogive.files.writing import replacing
from ogive.forecast import Autoregression
from ogive.pricing import Tariff
from ogive.storage.checking import Reader, Unknown, Writer
from ogive.storage.kinds import ESTIMATORS
from ogive.storage.records import Record, pack, unpack
from ogive.storage.upgrade import upgraded
from ogive.version import __version__

VERSION = 2
#: Unpacked, in bytes: the whole file, and its manifest.
MOST_BYTES, MOST_MANIFEST = 4 * 2**30, 2**28
_MANIFEST, _ROOTS = "manifest.json", "model|tariff|forecaster"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, forecaster or tariff. Any earlier file stays whole until the new one is.

    Examples
    --------
    >>> import tempfile, ogive as og
    >>> model = og.GLM("price ~ cred(block)").fit(og.datasets.simulate_houses())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/houses.ogive")
    ...     load(f"{folder}/houses.ogive").coef_.equals(model.coef_)
    True
    """
    if type(model) not in (*ESTIMATORS.values(), Autoregression, Tariff):
        raise TypeError(
            f"save takes one of ogive's models, forecasters or tariffs, then a path; not a {type(model).__name__}."
        )
    for part in (model.frequency, model.severity) if isinstance(model, Tariff) else (model,):
        check_is_fitted(part, msg="This %(name)s is not fitted yet. Call fit first.")
    root, records, arrays = pack(Writer().convert(model, _ROOTS, "the model"))
    contents = {"format": "ogive", "version": VERSION, "written_by": __version__, "root": root, "records": records}
    manifest = json.dumps(contents, allow_nan=False, separators=(",", ":")).encode()
    _check_size(len(manifest), len(manifest) + sum(array.nbytes for array in arrays), path)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # The entries carry no time, so that one model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), array.tobytes())


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or any earlier one.

    Examples
    --------
    >>> load("missing.ogive")
    Traceback (most recent call last):
    FileNotFoundError: [Errno 2] No such file or directory: 'missing.ogive'
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size, path)
        except DataError, MemoryError, ImportError:
            raise
        except Exception as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) and " " not in str(error) else error
            raise DataError(f"{path} is damaged, or is not an ogive model file: {cause}.") from None


def _read(archive: zipfile.ZipFile, packed: int, path: str | os.PathLike[str]) -> Any:
    def read(name: str) -> bytes:
        with archive.open(entry := archive.getinfo(name)) as file:
            # Asking for no more than is declared bounds the unpacking; asking for one more checks the checksum.
            return file.read(entry.file_size + 1)

    unpacked = sum(entry.file_size for entry in archive.infolist())
    _check_size(archive.getinfo(_MANIFEST).file_size, unpacked, path)
    if unpacked > max(2**24, 50 * packed):
        raise DataError(f"{path} would unpack to {unpacked // packed:,} times its size, which no model file does.")
    manifest = json.loads(read(_MANIFEST))
    if manifest["format"] != "ogive" or type(manifest["version"]) is not int or manifest["version"] < 1:
        raise ValueError("its manifest names another format")
    if manifest["version"] > VERSION:
        raise DataError(
            f"{path} has format version {manifest['version']}, which is newer than this ogive ({__version__}) can "
            f"read: it knows up to {VERSION}. Upgrade ogive."
        )
    root = unpack(manifest["root"], manifest["records"], lambda number: read(f"arrays/{number:d}"))
    root = upgraded(root) if manifest["version"] == 1 else root
    if not isinstance(root, Record) or (root.kind == "model" and root.fields.get("learnt") is None):
        raise ValueError("it holds no model")
    try:
        return Reader().convert(root, _ROOTS, "its root")
    except Unknown as unknown:
        raise DataError(
            f"{path} holds {unknown}. It is damaged, or was written by a later ogive than this ({__version__})."
        ) from None


def _check_size(manifest: int, whole: int, path: str | os.PathLike[str]) -> None:
    if manifest > MOST_MANIFEST or whole > MOST_BYTES:
        raise DataError(
            f"{path} would hold {whole / 2**20:,.0f} MiB, with {manifest / 2**20:,.0f} in its manifest. The limits "
            f"of a model file are {MOST_BYTES // 2**20:,} and {MOST_MANIFEST // 2**20}."
        )
