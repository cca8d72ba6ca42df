"""A surrogate as JSON data and two flat arrays, and back. docs/model-file.md describes the fields."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sepfit._types import Floats, Integers
from sepfit.bases import Basis, BSpline, Chebyshev, Fourier, Gaussian, Hermite, Indicator, Kriging, Legendre
from sepfit.errors import InputError
from sepfit.field import Field, FieldSurrogate
from sepfit.measures import Law, NamedLaw, TabulatedLaw
from sepfit.space import Input, Space
from sepfit.surrogate import Surrogate
from sepfit.train import Block, Core, DenseCore, DiagonalCore, SparseCore, Train, TrainSum
from sepfit.train.product_kernel import ProductKernel
from sepfit.transform import OutputTransform
from sepfit.uncertainty import Uncertainty
from sepfit.validation import History, Validation

Record = dict[str, Any]

# The only classes that a file can name.
_BASES: dict[str, Any] = {
    "legendre": Legendre,
    "chebyshev": Chebyshev,
    "hermite": Hermite,
    "fourier": Fourier,
    "bspline": BSpline,
    "gaussian": Gaussian,
    "kriging": Kriging,
    "indicator": Indicator,
}
_LAWS: dict[str, Any] = {"tabulated": TabulatedLaw, "scipy": NamedLaw}
_FULL_CORES: dict[str, Any] = {"dense": DenseCore, "diagonal": DiagonalCore}
_FIELD_ARRAYS = ("mean", "modes", "remainder")


def _kind(item: Any, kinds: dict[str, Any]) -> str:
    for name, kind in kinds.items():
        if type(item) is kind:
            return name
    raise InputError(f"A model with a {type(item).__name__} of your own cannot be saved.")


def _describe(item: Basis | Law, kinds: dict[str, Any]) -> Record:
    fields: Any = item
    return {"kind": _kind(item, kinds), **asdict(fields)}


def _build(record: Record, kinds: dict[str, Any]) -> Any:
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
    return kinds[str(fields.pop("kind"))](**fields)


class _Writer:
    def __init__(self) -> None:
        self.pools: dict[str, list[Any]] = {"f": [np.empty(0)], "i": [np.empty(0, dtype=np.int64)]}
        self.lengths = {"f": 0, "i": 0}

    def array(self, array: Floats | Integers) -> Record:
        pool = array.dtype.kind
        self.pools[pool].append(array.ravel())
        self.lengths[pool] += array.size
        return {"start": self.lengths[pool] - array.size, "shape": array.shape}

    def weighted(self, item: Block | DenseCore | DiagonalCore) -> Record:
        return {"basis": _describe(item.basis, _BASES), "coefficients": self.array(item.coefficients)}

    def core(self, core: Core) -> Record:
        if isinstance(core, DenseCore | DiagonalCore):
            return {"kind": _kind(core, _FULL_CORES), **self.weighted(core)}
        blocks = [
            {**self.weighted(block), "rows": self.array(block.rows), "columns": self.array(block.columns)}
            for block in core.blocks
        ]
        return {"kind": "sparse", "shape": core.shape, "blocks": blocks}

    def uncertainty(self, bars: Uncertainty) -> Record:
        return {
            "bases": [_describe(basis, _BASES) for basis in bars.kernel.bases],
            "roots": [self.array(root) for root in bars.kernel.roots],
            "points": self.array(bars.points),
            "nuggets": self.array(bars.nuggets),
            "law": {name: getattr(bars, name) for name in ("size", "noise", "noise_power", "freedom")},
        }

    def history(self, history: History) -> Record:
        return {name: self.array(getattr(history, name)) for name in ("inputs", "outputs", "errors")}

    def field(self, field: Field) -> Record:
        arrays = {name: self.array(getattr(field, name)) for name in _FIELD_ARRAYS}
        return {**arrays, "validation": [asdict(item) for item in field.validation], "labels": field.labels}


class _Reader:
    def __init__(self, numbers: Floats, indices: Integers) -> None:
        self.numbers, self.indices = numbers, indices

    def array(self, record: Record, pool: Any = None) -> Any:
        pool = self.numbers if pool is None else pool
        return pool[record["start"] :][: int(np.prod(record["shape"]))].reshape(record["shape"])

    def core(self, record: Record) -> Core:
        if record["kind"] != "sparse":
            return _FULL_CORES[record["kind"]](_build(record["basis"], _BASES), self.array(record["coefficients"]))
        blocks = (
            Block(
                _build(block["basis"], _BASES),
                self.array(block["rows"], self.indices),
                self.array(block["columns"], self.indices),
                self.array(block["coefficients"]),
            )
            for block in record["blocks"]
        )
        left, right = record["shape"]
        return SparseCore((left, right), tuple(blocks))

    def uncertainty(self, record: Record) -> Uncertainty:
        kernel = ProductKernel(
            tuple(_build(basis, _BASES) for basis in record["bases"]), tuple(map(self.array, record["roots"]))
        )
        return Uncertainty(kernel, self.array(record["points"]), self.array(record["nuggets"]), **record["law"])

    def field(self, record: Record) -> Field:
        mean, modes, remainder = (self.array(record[name]) for name in _FIELD_ARRAYS)
        validation = tuple(Validation(**item) for item in record["validation"])
        return Field(mean, modes, remainder, validation, tuple(record["labels"]))


def to_record(surrogate: Surrogate) -> tuple[Record, Floats, Integers]:
    """Return the description of a surrogate, and the numbers and indices that it points into."""
    writer, model = _Writer(), surrogate.model
    record = {
        "method": surrogate.method,
        "inputs": [asdict(item) | {"law": _describe(item.law, _LAWS)} for item in surrogate.space.inputs],
        "output_names": surrogate.output_names,
        "vector_output": surrogate.vector_output,
        "validation": [asdict(item) for item in surrogate.validation],
        "trains": [
            {"order": train.order, "cores": [writer.core(core) for core in train.cores]} for train in model.trains
        ],
        "transforms": [asdict(item) for item in surrogate.transforms],
        "uncertainty": [writer.uncertainty(item) for item in surrogate.uncertainty],
        "notes": surrogate.notes,
        "weights": writer.array(model.weights),
        "offsets": writer.array(model.offsets),
        "data_notes": surrogate.data_notes,
        "history": surrogate.history and writer.history(surrogate.history),
        "field": writer.field(surrogate.field) if isinstance(surrogate, FieldSurrogate) else None,
    }
    return record, np.concatenate(writer.pools["f"]), np.concatenate(writer.pools["i"])


def upgraded(record: Record, version: int) -> Record:
    """Return a record of any format version in the newest one."""
    if version < 2:
        # Only a declared law can have had a name other than these.
        inputs = [
            item | {"categories": [], "declared": item["law"].get("name", "norm") not in ("norm", "lognorm")}
            for item in record["inputs"]
        ]
        record = record | {"inputs": inputs, "history": None, "data_notes": [], "field": None}
    return record


def from_record(record: Record, numbers: Floats, indices: Integers) -> Surrogate:
    """Undo `to_record`."""
    reader = _Reader(numbers, indices)
    trains = (Train([reader.core(core) for core in train["cores"]], train["order"]) for train in record["trains"])
    inputs = (
        Input(**item | {"law": _build(item["law"], _LAWS), "categories": tuple(item["categories"])})
        for item in record["inputs"]
    )
    parts = (
        Space(tuple(inputs)),
        TrainSum(tuple(trains), reader.array(record["weights"]), reader.array(record["offsets"])),
        tuple(record["output_names"]),
        record["vector_output"],
        tuple(Validation(**item) for item in record["validation"]),
        record["method"],
        tuple(OutputTransform(**item) for item in record["transforms"]),
        tuple(reader.uncertainty(item) for item in record["uncertainty"]),
        tuple(map(tuple, record["notes"])),
        record["history"] and History(**{name: reader.array(part) for name, part in record["history"].items()}),
        tuple(record["data_notes"]),
    )
    return FieldSurrogate(*parts, field=reader.field(record["field"])) if record["field"] else Surrogate(*parts)
