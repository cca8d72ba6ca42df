"""A model as one Python file that needs only NumPy."""

import base64
import json
import textwrap

from sepfit.exporters.program import Program
from sepfit.exporters.templates import render
from sepfit.surrogate import Surrogate

_LINE = 116


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the module."""
    data, numbers = Program(surrogate).as_data()
    text, encoded = json.dumps(data, separators=(",", ":")), base64.b64encode(numbers.astype("<f8").tobytes()).decode()
    values = {
        "inputs": ascii(surrogate.input_names),
        "outputs": ascii(surrogate.output_names),
        "description": textwrap.indent("\n".join(ascii(text[k : k + 100]) for k in range(0, len(text), 100)), " " * 4),
        "numbers": "\n".join(encoded[k : k + _LINE] for k in range(0, len(encoded), _LINE)),
    }
    return {name: render("model.py.j2", **values)}
