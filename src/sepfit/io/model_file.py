"""The model file: a zip of versioned JSON and ``.npy`` arrays, with checksums and without pickle."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np

from sepfit.errors import InputError, ModelFileError
from sepfit.files import replacing
from sepfit.io.records import from_record, to_record, upgraded
from sepfit.limits import MOST_MODEL_BYTES
from sepfit.surrogate import Surrogate, as_surrogate

FORMAT_VERSION = 2

_MANIFEST = "manifest.json"
_MEMBERS = ("model.json", "numbers.npy", "indices.npy")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    OSError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a model. A file that is there already is replaced only once the new one is complete.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        What to save.
    path : str or path
        Where to save it, by custom with the extension ``.sepfit``.
    """
    record, numbers, indices = to_record(as_surrogate(model))
    text = json.dumps(record, allow_nan=False, default=np.generic.item).encode()
    members = dict(zip(_MEMBERS, (text, _npy(numbers), _npy(indices)), strict=True))
    if sum(map(len, members.values())) > MOST_MODEL_BYTES:
        raise InputError(f"The model is larger than the limit of {MOST_MODEL_BYTES >> 30} GiB for a model file.")
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    manifest = json.dumps({"format": "sepfit", "version": FORMAT_VERSION, "sha256": checksums}, indent=1)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in {_MANIFEST: manifest.encode(), **members}.items():
            # A ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if name.endswith("json") else None)


def load(path: str | os.PathLike[str]) -> Surrogate:
    """Load a saved model. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
        A file that `save` wrote.

    Returns
    -------
    Surrogate
        The model, which predicts exactly as it did when it was saved.

    Raises
    ------
    ModelFileError
        If the file is missing, cut short, altered, or from a newer release.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            version, (text, *arrays) = _checked_members(archive, path)
        numbers, indices = (np.load(io.BytesIO(data), allow_pickle=False) for data in arrays)
        return from_record(upgraded(json.loads(text), version), numbers, indices)
    except ModelFileError:
        raise
    except FileNotFoundError:
        raise ModelFileError(f"The model file {path} does not exist.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"Cannot read the model file {path}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise ModelFileError(f"{path} is not a sepfit model file, or it is truncated or damaged ({error}).") from None


def _checked_members(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> tuple[int, list[bytes]]:
    if sum(member.file_size for member in archive.infolist()) > MOST_MODEL_BYTES + 4096:
        raise ModelFileError(f"{path} unpacks to more than the limit of {MOST_MODEL_BYTES >> 30} GiB for a model file.")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != "sepfit" or manifest["version"] < 1:
        raise ValueError("its manifest is of another kind")
    if manifest["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {manifest['version']}, from a newer sepfit. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade sepfit."
        )
    members = [archive.read(name) for name in _MEMBERS]
    for name, data in zip(_MEMBERS, members, strict=True):
        if hashlib.sha256(data).hexdigest() != manifest["sha256"][name]:
            raise ModelFileError(f"{path} was altered after it was saved: the checksum of {name} does not match.")
    return manifest["version"], members


def _npy(array: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
