"""A model as an ONNX graph in double precision."""

import json
from typing import Any

import numpy as np

from sepfit import __version__
from sepfit.errors import InputError
from sepfit.exporters.program import Chain, Program, Table
from sepfit.space import Input
from sepfit.surrogate import Surrogate
from sepfit.transform import OutputTransform

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise InputError("Exporting to ONNX needs the package onnx. Install sepfit with its extra [onnx].") from None

_OPSET, _IR_VERSION = 17, 8
_MOST_BYTES = 2**31 - 2**24


class _Graph:
    """Nodes and constants. A tensor is known by its name, and has one column for each point."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}
        self.inputs = self("Transpose", "X")

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(np.asarray(item)) for item in operands]
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def _constant(self, array: Any) -> str:
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return str(self.constants[key].name)

    def clip(self, values: str, low: float, high: float) -> str:
        return self("Min", self("Max", values, float(low)), float(high))

    def reference(self, column: int, item: Input) -> str:
        centre, gain, logarithmic, low, high, origin = map(float, item.map)
        values = self("Gather", self.inputs, np.array([column]))
        if logarithmic:
            values = self("Sub", values, origin)
            inside = self.clip(values, low, high)
            values = self("Add", self("Log", inside), self("Div", self("Sub", values, inside), inside))
        return self("Mul", self("Sub", values, centre), gain)

    def doubt(self, column: int, item: Input) -> str:
        """Return zero where an input is valid, and NaN where it is not finite or is no label's number."""
        values = self("Gather", self.inputs, np.array([column]))
        gap = self("Sub", values, self.clip(self("Round", values), 0, item.high) if item.categories else values)
        return self("Sqrt", self("Neg", self("Abs", gap)))

    def table(self, table: Table, t: str) -> str:
        inside = local = self.clip(t, -1, 1)
        beyond, halves = (
            self("Mul", self("Tanh", self("Div", self("Sub", t, inside), 2.0)), 2.0),
            np.diff(table.edges) / 2,
        )
        if len(halves) > 1:
            is_past = self("Cast", self("GreaterOrEqual", inside, table.edges[1:-1, None]), to=TensorProto.INT64)
            piece = self("ReduceSum", is_past, np.array([0]), keepdims=0)
            half = self("Gather", halves, piece)
            local = self("Sub", self("Div", self("Sub", inside, self("Gather", table.edges[:-1], piece)), half), 1.0)
            beyond = self("Div", beyond, half)
        polynomials, twice = [self("Add", self("Mul", local, 0.0), 1.0), local], self("Add", local, local)
        for _ in range(table.degree - 1):
            polynomials.append(self("Sub", self("Mul", twice, polynomials[-1]), polynomials[-2]))
        degrees = np.arange(table.degree + 1.0)[:, None]
        slopes = self("Add", self("Mul", local, degrees**2 * (1 - degrees % 2)), degrees**2 * (degrees % 2))
        values = self("Add", self("Concat", *polynomials[: table.degree + 1], axis=0), self("Mul", slopes, beyond))
        if table.pieces is None:
            return values
        if len(halves) == 1:
            return self("MatMul", table.pieces[0], values)
        mixed = self(
            "MatMul", self("Gather", table.pieces, piece), self("Unsqueeze", self("Transpose", values), np.array([2]))
        )
        return self("Transpose", self("Squeeze", mixed, np.array([2])))

    def chain(self, chain: Chain, program: Program, tables: list[str]) -> str:
        state, before = "", 1
        for width, step in zip(chain.widths, chain.steps, strict=True):
            total = ""
            for item in step:
                spare = program.tables[item.table].size - item.coefficients.shape[1]
                terms = self("MatMul", np.pad(item.coefficients, ((0, 0), (0, spare))), tables[item.table])
                if state:
                    is_plain = np.array_equal(item.rows, np.arange(before))
                    terms = self("Mul", terms, state if is_plain else self("Gather", state, item.rows))
                if not np.array_equal(item.columns, np.arange(width)):
                    terms = self("MatMul", 1.0 * (np.arange(width)[:, None] == item.columns), terms)
                total = self("Add", total, terms) if total else terms
            state, before = total, width
        return state

    def transformed(self, values: str, transform: OutputTransform) -> str:
        if transform.sign:
            powers = self("Exp", values if transform.ceiling is None else self("Min", values, float(transform.ceiling)))
            values = self("Add" if transform.sign > 0 else "Sub", float(transform.origin), powers)
        values = self.clip(values, *transform.limits) if transform.limits else values
        return values if transform.floor is None else self("Max", values, float(transform.floor))


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the graph from X (points, inputs) to Y (points, outputs). Its metadata holds the names and labels."""
    program, graph = Program(surrogate), _Graph()
    points = [graph.reference(column, item) for column, item in enumerate(program.inputs)]
    tables = [graph.table(table, points[table.input]) for table in program.tables]
    doubts = graph("Concat", *(graph.doubt(column, item) for column, item in enumerate(program.inputs)), axis=0)
    zero, chains = graph("ReduceSum", doubts, np.array([0])), [chain for chain in program.chains if chain.weights.any()]
    ends = graph("Concat", *(graph.chain(chain, program, tables) for chain in chains), zero, axis=0)
    weights = np.array([*(chain.weights for chain in chains), 0 * program.offsets])
    sums = graph("Add", graph("MatMul", weights.T, ends), program.offsets[:, None])
    columns = [
        graph.transformed(graph("Gather", sums, np.array([k])), item) for k, item in enumerate(program.transforms)
    ]
    outputs, shape = graph("Transpose", graph("Add", graph("Concat", *columns, axis=0), zero)), program.shape or (1,)
    if program.field:
        outputs = graph("Add", graph("MatMul", outputs, program.field.modes), program.field.mean.ravel())
    graph("Reshape", outputs, np.array([-1, *shape]))
    graph.nodes[-1].output[0] = "Y"
    if sum(len(item.raw_data) for item in graph.constants.values()) > _MOST_BYTES:
        raise InputError("The model is larger than ONNX's limit of 2 GiB.")
    given, made = (
        helper.make_tensor_value_info(key, TensorProto.DOUBLE, ["points", *sizes])
        for key, sizes in (("X", [len(points)]), ("Y", shape))
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "surrogate", [given], [made], list(graph.constants.values())),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="sepfit",
        producer_version=__version__,
    )
    labels = {item.name: item.categories for item in program.inputs if item.categories}
    about = {"input_names": surrogate.input_names, "output_names": surrogate.output_names, "categories": labels}
    helper.set_model_props(model, {key: json.dumps(value, ensure_ascii=False) for key, value in about.items()})
    return {name: model.SerializeToString()}
