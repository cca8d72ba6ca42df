"""A small model's equations in LaTeX, for amsmath."""

import ast
import re
import unicodedata

from sepfit.exporters.formula import Formula
from sepfit.exporters.templates import SIGNATURE
from sepfit.surrogate import Surrogate

_DIGITS, _TERMS_A_LINE = 6, 4
_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# pdfLaTeX knows Greek letters only in formulas, and has no names for those that look Latin.
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_ESCAPES |= {
    unicodedata.lookup(f"GREEK {case} LETTER {name.replace('mbda', 'mda')}"): rf"\ensuremath{{\{name}}}"
    for case, names in (("SMALL", _GREEK), ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"))
    for name in names.split()
}
_ESCAPES |= {mark: rf"\{mark}" for mark in "#$%&_{}"}
_LEGEND = r"""$T_k$ is the Chebyshev polynomial of degree $k$. At a distance $e$ beyond $[-1, 1]$, each $f$ is its
value at that end plus its slope there times $2 \tanh(e/2)$, and a logarithm follows its tangent.
A bracket is 1 where its statement holds, and 0 elsewhere.
"""


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the equations as a part of a document."""
    formula = Formula(surrogate)
    printer, lines = _Printer(formula.names), []
    for symbol, text in formula.equations:
        # A mean can dwarf the spread, so the numbers that shift an input or an output keep more digits.
        digits = 2 * _DIGITS if symbol[0] in "tm" or symbol in formula.outputs else _DIGITS
        lines.append(f"{printer.symbol(symbol)} &= {printer.lines(ast.parse(text, mode='eval').body, digits)}")
    parts = f"% {SIGNATURE}. It needs amsmath.", r"{\allowdisplaybreaks\begin{align*}", " \\\\\n".join(lines)
    return {name: "\n".join([*parts, r"\end{align*}}", _LEGEND]).encode()}


def _text(name: object) -> str:
    plain = " ".join(str(name).split())
    return r"\text{" + plain.translate(str.maketrans(_ESCAPES)) + "}"


class _Printer:
    def __init__(self, names: dict[str, str]) -> None:
        self.names, self.digits = names, _DIGITS

    def symbol(self, name: str) -> str:
        return _text(self.names[name]) if name in self.names else f"{name[0]}_{{{name[1:]}}}"

    def lines(self, node: ast.expr, digits: int) -> str:
        """Return an expression, with a long sum broken over lines."""
        self.digits = digits
        terms = self._terms(node)
        return " \\\\\n&\\quad ".join(
            " ".join(terms[k : k + _TERMS_A_LINE]) for k in range(0, len(terms), _TERMS_A_LINE)
        )

    def _terms(self, node: ast.expr) -> list[str]:
        terms: list[str] = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            terms.append(f"{'+' if isinstance(node.op, ast.Add) else '-'} {self._factor(node.right)}")
            node = node.left
        return [self._factor(node), *reversed(terms)]

    def _whole(self, node: ast.expr) -> str:
        return " ".join(self._terms(node))

    def _number(self, value: float) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{value:.{self.digits}g}")

    def _factor(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=float(value) | int(value)):
                return self._number(value)
            case ast.Name(id=name):
                return self.symbol(name)
            case ast.UnaryOp(operand=operand):
                return f"-{self._factor(operand)}"
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return rf"\frac{{{self._whole(left)}}}{{{self._whole(right)}}}"
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return rf"{self._factor(left)}\,{self._factor(right)}"
            case ast.Compare(left=left, comparators=[label]):
                return f"[{self._factor(left)} = {_text(ast.literal_eval(label))}]"
            case ast.Call(func=ast.Name(id="T"), args=[degree, t]):
                return f"T_{{{self._factor(degree)}}}({self._factor(t)})"
            case ast.Call(func=ast.Name(id="P"), args=[t, edges, series]):
                return self._cases(self._factor(t), ast.literal_eval(edges), ast.literal_eval(series))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return rf"\{name}\left({', '.join(map(self._whole, arguments[: 1 if name == 'ln' else None]))}\right)"
        return rf"\left({self._whole(node)}\right)"

    def _cases(self, t: str, edges: list[float], series: list[list[float]]) -> str:
        rows = [
            " ".join(
                rf"{'-' if weight < 0 else '+'} {self._number(abs(weight))}\,T_{{{k}}}(u)"
                for k, weight in enumerate(weights)
            )
            + rf" & {t} = {self._number((low + high) / 2)} + {self._number((high - low) / 2)}\,u,\ |u| \le 1"
            for low, high, weights in zip(edges, edges[1:], series, strict=False)
        ]
        return "\\begin{cases}\n" + " \\\\\n".join(rows) + "\n\\end{cases}"
