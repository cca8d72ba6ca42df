"""A model as an FMI 2.0 unit for co-simulation and model exchange, around its C code."""

import hashlib
import io
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
import warnings
import zipfile
from pathlib import Path

import numpy as np

from sepfit import __version__
from sepfit.errors import InputError
from sepfit.exporters import c_code
from sepfit.exporters.templates import identifiers, render
from sepfit.limits import require_at_most
from sepfit.surrogate import Surrogate

MOST_VARIABLES = 1_000_000
_PLATFORMS = {"Linux": ("linux", ".so"), "Darwin": ("darwin", ".dylib"), "Windows": ("win", ".dll")}


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the unit: its description, its sources, and a binary for this machine if there is a C compiler."""
    identifier, inputs = identifiers([Path(name).stem])[0], surrogate.space.inputs
    require_at_most(len(surrogate.value_names), MOST_VARIABLES, "An FMU of this model", "outputs")
    names = [re.sub(r"[\x00-\x1f]", " ", text) for text in (*surrogate.input_names, *surrogate.value_names)]
    if len(set(names)) < len(names):
        raise InputError("The variables of an FMU need distinct names, but an input and an output share one.")
    sources = c_code.files(surrogate, f"{identifier}_model.c")
    guid = uuid.UUID(bytes=hashlib.sha256(b"".join(sources.values())).digest()[:16])
    starts = [0.0 if item.categories else float(item.from_reference(np.zeros(1))[0]) for item in inputs]
    values = {"identifier": identifier, "guid": f"{{{guid}}}", "inputs": inputs, "starts": starts}
    sources["fmu.c"] = render("fmu.c.j2", prefix=identifiers([f"{identifier}_model"])[0], **values)
    members = {
        "modelDescription.xml": render("modelDescription.xml.j2", names=names, version=__version__, **values),
        **{f"sources/{file}": text for file, text in sources.items()},
        **_binary(sources, identifier),
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for member, data in members.items():
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return {name: buffer.getvalue()}


def _binary(sources: dict[str, bytes], identifier: str) -> dict[str, bytes]:
    compiler = shlex.split(os.environ.get("CC", "")) or [shutil.which("cc") or shutil.which("gcc") or "clang"]
    if platform.system() not in _PLATFORMS or not shutil.which(compiler[0]):
        warnings.warn(
            "No C compiler was found, so the FMU holds only sources, which its importer must build.", stacklevel=4
        )
        return {}
    system, extension = _PLATFORMS[platform.system()]
    with tempfile.TemporaryDirectory() as folder:
        for file, text in sources.items():
            Path(folder, file).write_bytes(text)
        options = ["-std=c99", "-O2", "-shared", "-fPIC", "-o", f"unit{extension}", "fmu.c", "-lm"]
        done = subprocess.run([*compiler, *options], cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise InputError(
                f"The C compiler {compiler[0]} failed on the FMU. Set CC to another. It said: {done.stderr[-300:]}"
            )
        place = f"binaries/{system}{64 if sys.maxsize > 2**32 else 32}/{identifier}{extension}"
        return {place: Path(folder, f"unit{extension}").read_bytes()}
