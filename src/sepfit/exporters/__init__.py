"""Writing a model in forms that run without sepfit. All start from `sepfit.exporters.program`."""

import os
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from sepfit.errors import InputError, listing
from sepfit.exporters.templates import SIGNATURE
from sepfit.files import replacing, require_writable
from sepfit.surrogate import as_surrogate

_WRITERS = {
    ".c": "c_code",
    ".py": "python_code",
    ".onnx": "onnx_graph",
    ".fmu": "fmu",
    ".txt": "formula",
    ".tex": "latex",
}


def export(model: Any, path: str | os.PathLike[str]) -> list[Path]:
    """Write a model in a form that needs no sepfit, chosen by the file's extension.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    path : str or path
        ``.c`` for C99 with a header beside it, ``.py`` for Python with NumPy, ``.onnx``, ``.fmu``, or ``.txt`` or
        ``.tex`` for a formula.

    Returns
    -------
    list of Path
        The files that were written. None is replaced until all are complete.
    """
    surrogate, path = as_surrogate(model), Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot export to {path}: its extension must be one of {listing(_WRITERS)}.")
    require_writable(path)
    writer = import_module(f"{__name__}.{_WRITERS[path.suffix.lower()]}")
    files = {path.with_name(name): data for name, data in writer.files(surrogate, path.name).items()}
    for other in set(files) - {path}:
        # The user did not name this file, so it may be one of their own.
        if require_writable(other).exists() and SIGNATURE.encode() not in other.read_bytes()[:200]:
            raise InputError(f"Exporting would overwrite {other}, which sepfit did not write. Choose another name.")
    with ExitStack() as drafts:
        for target, data in files.items():
            draft = drafts.enter_context(replacing(target))
            draft.write(data)
            draft.flush()
    return list(files)
