"""The text of exported programs, and making users' names safe to stand in it."""

import json
import keyword
import re
import unicodedata
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

SIGNATURE = "Written by sepfit"


def render(name: str, package: str = __name__, /, **values: Any) -> bytes:
    """Fill in a template. In XML and HTML, every value is escaped."""
    environment = Environment(
        autoescape=name.endswith(("xml.j2", "html.j2")),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["quoted"] = quoted
    template = environment.from_string(files(package).joinpath(name).read_text(encoding="utf-8"))
    return template.render(signature=SIGNATURE, **values).encode()


def quoted(text: Any) -> str:
    """Return text as a JSON string that cannot end a comment or its line."""
    return re.sub(r"(?<=\*)/|/(?=\*)|(?<=\?)\?", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(str(text)))


def identifiers(names: Iterable[Any], taken: str = "(?!)") -> list[str]:
    """Return distinct identifiers that resemble some names, and that do not match a pattern."""
    found: dict[str, None] = {}
    for name in names:
        letters = unicodedata.normalize("NFKD", str(name)).encode("ascii", "ignore").decode()
        word = re.sub(r"[\W_]+", "_", letters).strip("_")[:48]
        word = word if word[:1].isalpha() else f"v{word}"
        word += "_" * bool(keyword.iskeyword(word) or re.fullmatch(taken, word))
        found[next(new for k in range(len(found) + 1) if (new := f"{word}_{k + 1}" if k else word) not in found)] = None
    return list(found)
