"""The factors of a formula, worked out from their syntax.

A formula may come from a saved result, so none of it is ever run as Python. It can name columns,
constants, arithmetic and the functions listed here, and nothing else.
"""

import ast
import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy.builtins

from pyquant._typing import Floats

MAX_KNOTS = 100
MAX_DEGREE = 5
NUMERIC = (
    "log",
    "log2",
    "log10",
    "log1p",
    "exp",
    "sqrt",
    "abs",
    "sin",
    "cos",
    "minimum",
    "maximum",
)
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
FUNCTIONS = (*NUMERIC, *CONTRASTS, "C", "I", "center", "scale", "standardize", "bs")
ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
}
COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Categories(NamedTuple):
    values: Any
    contrast: Any = None
    levels: Any = None


class Expression:
    """One factor. `column` is its name if it is a bare column."""

    def __init__(self, code: str) -> None:
        self.code = code
        try:
            self._tree = ast.parse(code.strip(), mode="eval").body
        except SyntaxError:
            raise self._refusal() from None
        self.columns, self.column = self._columns(self._tree), _column_name(self._tree)

    def equality(self) -> tuple[str, str | float] | None:
        """The column and the constant, if it is `column == constant`."""
        node = self._tree
        match node:
            case ast.Call(ast.Name("I"), [inner], []):
                node = inner
        match node:
            case ast.Compare(left, [ast.Eq()], [ast.Constant(str() | int() | float() as value)]):
                if (column := _column_name(left)) is not None:
                    return column, value
        return None

    def evaluate(
        self, table: pd.DataFrame, constants: tuple[Any, ...]
    ) -> tuple[Any, tuple[Any, ...]]:
        """Categories or a matrix of numbers; and the constants, which are learnt if not given."""
        reading = _Reading(table, constants)
        try:
            with np.errstate(all="ignore"):
                values = reading.value(self._tree)
            if isinstance(values, Categories):
                return values, tuple(reading.used)
            if values.dtype.kind in "Mm":
                raise TypeError("it holds dates. Make a column of numbers, such as of years")
            if values.dtype.kind not in "iuf":
                return Categories(values), tuple(reading.used)
            return np.asarray(values, float).reshape(len(table), -1), tuple(reading.used)
        except (TypeError, ValueError, AttributeError, IndexError, patsy.PatsyError) as error:
            raise ValueError(f"{self.code!r} in the formula cannot be used: {error}.") from None

    def _columns(self, node: ast.expr) -> list[str]:
        """Those that it reads. Any syntax but the known is refused."""
        if (name := _column_name(node)) is not None:
            return [name]
        parts: list[ast.expr]
        match node:
            case ast.Constant() | ast.Name():
                parts = []
            case ast.Attribute() if ast.unparse(node) == "np.pi":
                parts = []
            case ast.List(parts) | ast.Tuple(parts):
                pass
            case ast.UnaryOp(op, operand) if type(op) in ARITHMETIC:
                parts = [operand]
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                parts = [left, right]
            case ast.Compare(left, [relation], [right]) if type(relation) in COMPARISONS:
                parts = [left, right]
            case ast.Call(_, arguments, keywords) if _function_name(node) in FUNCTIONS:
                parts = [*arguments, *(keyword.value for keyword in keywords)]
            case _:
                raise self._refusal()
        return [name for part in parts for name in self._columns(part)]

    def _refusal(self) -> ValueError:
        if self.code.endswith("=="):  # a formula's minus ends a term
            return ValueError(f"Put a negative class in quotes, as in {self.code} '-1'.")
        return ValueError(
            f"The formula cannot use {self.code!r}. It takes columns, arithmetic, and "
            f"{', '.join(FUNCTIONS)}. Write an awkward name as Q('my column'), and make a column "
            "of anything else."
        )


def _column_name(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) if name not in CONTRASTS:
            return name
        case ast.Call(ast.Name("Q"), [ast.Constant(name)], []):
            return str(name)
    return None


def _function_name(node: ast.Call) -> str:
    return ast.unparse(node.func).removeprefix("np.")


def _numbers(values: Any) -> Floats:
    return np.asarray(values, dtype=float)


@dataclass(frozen=True)
class _Reading:
    """`constants` are the fit's means, scales and knots, in the order in which they are `used`."""

    table: pd.DataFrame
    constants: tuple[Any, ...]
    used: list[Any] = field(default_factory=list)

    def value(self, node: ast.expr) -> Any:
        if (name := _column_name(node)) is not None:
            return self.table[name]
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(contrast):
                return getattr(patsy.builtins, contrast)
            case ast.List(parts) | ast.Tuple(parts):
                return list(map(self.value, parts))
            case ast.UnaryOp(op, operand):
                return ARITHMETIC[type(op)](_numbers(self.value(operand)))
            case ast.BinOp(left, op, right):
                return ARITHMETIC[type(op)](*(_numbers(self.value(n)) for n in (left, right)))
            case ast.Compare(left, [relation], [right]):
                return COMPARISONS[type(relation)](self.value(left), self.value(right))
            case ast.Call(_, arguments, keywords):
                options = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                return self._call(_function_name(node), list(map(self.value, arguments)), options)
        return np.pi

    def _call(self, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        if name in NUMERIC:
            function = getattr(np, name)
            if options or len(arguments) != function.nin:
                raise TypeError(f"{name} takes {function.nin} argument(s)")
            return function(*map(_numbers, arguments))
        if name in CONTRASTS:
            return getattr(patsy.builtins, name)(*arguments, **options)
        own: dict[str, Any] = {"C": Categories, "I": lambda x: x, "bs": self.bs}
        own |= {"center": self.center, "scale": self.scale, "standardize": self.scale}
        return own[name](*arguments, **options)

    def _learnt(self, learn: Any) -> Any:
        self.used.append(self.constants[len(self.used)] if self.constants else learn())
        return self.used[-1]

    def center(self, x: Any) -> Floats:
        return _numbers(x) - self._learnt(lambda: float(_numbers(x).mean()))

    def scale(self, x: Any, ddof: int = 0) -> Floats:
        return self.center(x) / self._learnt(lambda: float(_numbers(x).std(ddof=ddof)))

    def bs(self, x: Any, df: int | None = None, knots: Any = None, degree: int = 3) -> Floats:
        """patsy's B-splines, NaN outside the range of the fit."""
        x = _numbers(x)
        if not 1 <= degree <= MAX_DEGREE or (
            knots is None and not degree <= (df or 0) <= MAX_KNOTS
        ):
            raise ValueError(
                f"give a degree up to {MAX_DEGREE}, and knots or a df from that to {MAX_KNOTS}"
            )

        def all_knots() -> Floats:
            inner = np.quantile(x, np.linspace(0, 1, df - degree + 2)[1:-1]) if df else knots
            return _numbers([x.min(), *inner, x.max()])

        low, *inner, high = self._learnt(all_knots)
        inside, bounds = (x >= low) & (x <= high), {"lower_bound": low, "upper_bound": high}
        basis = patsy.builtins.bs(np.where(inside, x, low), knots=inner, degree=degree, **bounds)
        return np.where(inside[:, None], basis, np.nan)
