"""Formulas in patsy's language, in a form that can be stored and that runs no code of its own."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from pyquant._typing import Array, Floats
from pyquant.data.checks import listing, plain
from pyquant.data.spelling import positions_among

MAX_TERMS = 1_000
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
FUNCTIONS = (*NUMERIC, *CONTRASTS, "C", "I", "Q", "center", "scale", "standardize", "bs")
SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


class _Categories(NamedTuple):
    values: Any
    contrast: Any = None
    levels: Any = None


class _Expression(ast.NodeTransformer):
    """One factor of a formula: its columns, and its syntax with those looked up by name."""

    def __init__(self, code: str) -> None:
        self.code, self.columns = code, list[str]()
        try:
            self.tree = ast.fix_missing_locations(self.visit(ast.parse(code.strip(), mode="eval")))
        except SyntaxError:
            raise self._refusal() from None

    def evaluate(
        self, table: pd.DataFrame, constants: tuple[Any, ...]
    ) -> tuple[Any, tuple[Any, ...]]:
        """Categories or a matrix of numbers; and the constants, which are learnt if not given."""
        used: list[Any] = []

        def constant(learn: Callable[[], Any]) -> Any:
            used.append(constants[len(used)] if constants else learn())
            return used[-1]

        names = {"__builtins__": {}, **_functions(table, constant)}
        try:
            with np.errstate(all="ignore"):
                values = eval(compile(self.tree, "<formula>", "eval"), names)
            if not isinstance(values, _Categories):
                if values.dtype.kind in "Mm":
                    raise TypeError("it holds dates. Make a column of numbers, such as of years")
                numeric = values.dtype.kind in "iuf"
                values = (
                    np.asarray(values, float).reshape(len(table), -1)
                    if numeric
                    else _Categories(values)
                )
        except (TypeError, ValueError, AttributeError, patsy.PatsyError) as error:
            raise ValueError(f"{self.code!r} in the formula cannot be used: {error}.") from None
        return values, tuple(used)

    def _refusal(self) -> ValueError:
        return ValueError(
            f"The formula cannot use {self.code!r}. It takes columns, arithmetic, and "
            f"{', '.join(FUNCTIONS)}. Write an awkward name as Q('my column'), and make a column "
            "of anything else."
        )

    def _column(self, name: str) -> ast.AST:
        self.columns.append(name)
        return ast.Call(ast.Name("Q", ast.Load()), [ast.Constant(name)], [])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, SYNTAX):
            raise self._refusal()
        return super().generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in CONTRASTS else self._column(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node) != "np.pi":
            raise self._refusal()
        return ast.Constant(np.pi)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func).removeprefix("np.")
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self._column(str(node.args[0].value))
        if name == "Q" or name not in FUNCTIONS:
            raise self._refusal()
        arguments, keywords = ([self.visit(n) for n in own] for own in (node.args, node.keywords))
        return ast.Call(ast.Name(name, ast.Load()), arguments, keywords)


@dataclass(frozen=True, eq=False)
class Formula:
    """`levels` and `constants` are learnt from the table, so that new rows are coded alike.

    Attributes
    ----------
    levels : for each categorical factor, by its code.
    constants : for each factor, the means, scales and knots that it uses, in their order.
    """

    text: str
    levels: dict[str, tuple[Any, ...]]
    constants: dict[str, tuple[Any, ...]]

    @classmethod
    def parse(cls, text: Any) -> Self:
        if not isinstance(text, str) or "~" not in text:
            raise ValueError(f"formula must be text such as 'label ~ year + region', not {text!r}.")
        formula = cls(text, {}, {})
        if not formula._description.rhs_termlist:
            raise ValueError(f"The formula {text!r} has no term on its right.")
        return formula

    @cached_property
    def _description(self) -> Any:
        try:
            return patsy.ModelDesc.from_formula(self.text)
        except patsy.PatsyError as error:
            raise ValueError(f"The formula cannot be read: {error}") from None

    @cached_property
    def _factors(self) -> dict[str, _Expression]:
        terms = self._description.rhs_termlist
        return {own.code: _Expression(own.code) for term in terms for own in term.factors}

    @property
    def outcome(self) -> str | None:
        """The column on the left."""
        codes = [own.code for term in self._description.lhs_termlist for own in term.factors]
        if not codes:
            return None
        found = _Expression(codes[0])
        if len(codes) > 1 or [ast.unparse(found.tree)] != [f"Q({n!r})" for n in found.columns]:
            raise ValueError("The left of the formula must be just the column of true labels.")
        return found.columns[0]

    @property
    def variables(self) -> list[str]:
        """The columns on the right."""
        return list(dict.fromkeys(name for own in self._factors.values() for name in own.columns))

    @property
    def categorical(self) -> set[str]:
        """The columns that some factor cuts into categories."""
        return {name for code in self.levels for name in self._factors[code].columns}

    def learn(self, table: pd.DataFrame) -> Self:
        levels, constants = {}, {}
        for code, factor in self._factors.items():
            values, constants[code] = factor.evaluate(table, ())
            if isinstance(values, _Categories):
                seen = pd.factorize(pd.Series(values.values), sort=True)[1]
                levels[code] = tuple(map(plain, seen if values.levels is None else values.levels))
                if not 1 < len(levels[code]) <= MAX_TERMS:
                    raise ValueError(
                        f"{code!r} has {len(levels[code]):,} value(s). A categorical covariate "
                        f"needs from 2 to {MAX_TERMS:,}."
                    )
        return replace(self, levels=levels, constants=constants)

    def layout(self, table: pd.DataFrame) -> Any:
        """patsy's `DesignInfo`, which names the matrix's columns as statsmodels does."""
        values = {code: self._coded(code, table[:1], True)[0] for code in self._factors}
        terms = [
            patsy.Term([patsy.LookupFactor(own.code) for own in term.factors])
            for term in self._description.rhs_termlist
        ]
        try:
            return patsy.design_matrix_builders([terms], lambda: iter([values]), 0)[0]
        except patsy.PatsyError as error:
            raise ValueError(f"The formula cannot be used: {error.message}") from None

    def matrix(self, table: pd.DataFrame) -> Floats:
        """A row for each of the table's."""
        return self._matrix(table, self.layout(table), True)

    def partial_matrix(self, table: pd.DataFrame, example: pd.DataFrame) -> Floats:
        """NaN in the terms of any column that only `example` has, and for values unlike its own."""
        absent = [name for name in self.variables if name not in table]
        filled = table.assign(**{name: example[name].iloc[0] for name in absent})
        return self._matrix(filled, self.layout(example), False, frozenset(absent))

    def _matrix(
        self, table: pd.DataFrame, layout: Any, strict: bool, absent: frozenset[str] = frozenset()
    ) -> Floats:
        coded = {code: self._coded(code, table, strict) for code in self._factors}
        if not coded:
            return np.ones((len(table), 1))
        values = {code: own for code, (own, _) in coded.items()}
        matrix = np.array(patsy.build_design_matrices([layout], values)[0])
        for term, columns in layout.term_slices.items():
            for code in (own.name() for own in term.factors):
                unknown = not absent.isdisjoint(self._factors[code].columns)
                matrix[coded[code][1] | unknown, columns] = np.nan
        return matrix

    def _coded(self, code: str, table: pd.DataFrame, strict: bool) -> tuple[Any, Array]:
        """A factor's values for patsy, and marks for those that had to be made up."""
        values = self._factors[code].evaluate(table, self.constants[code])[0]
        if code not in self.levels:
            if isinstance(values, _Categories):
                raise ValueError(f"{code!r} must hold numbers, as it did in the fit.")
            gaps = ~np.isfinite(values).all(axis=1)
            if strict and gaps.any():
                raise ValueError(
                    f"{code!r} is missing, infinite or outside its knots in {gaps.sum():,} row(s)."
                )
            return np.where(gaps[:, None], 0, values), gaps
        own = values if isinstance(values, _Categories) else _Categories(values[:, 0])
        levels = self.levels[code]
        codes, seen = pd.factorize(pd.Series(own.values), use_na_sentinel=False)
        places = np.array(positions_among(levels, seen))
        if strict and (places < 0).any():
            raise ValueError(f"{code!r} has {listing(seen[places < 0])}, not {listing(levels)}.")
        categories = pd.Categorical.from_codes(
            places.clip(0)[codes], pd.Index(levels, dtype=object)
        )
        return patsy.builtins.C(categories, own.contrast), places[codes] < 0


def _functions(table: pd.DataFrame, constant: Callable[[Callable[[], Any]], Any]) -> dict[str, Any]:
    """`constant` gives what a transformation learnt from the table that was fitted."""

    def column(name: str) -> pd.Series:
        own = table[name]  # small integers would overflow in a square
        return own.astype(np.int64) if own.dtype.kind in "iu" and not own.hasnans else own

    def center(x: Any) -> Any:
        return x - constant(lambda: float(x.mean()))

    def scale(x: Any, ddof: int = 0) -> Any:
        return center(x) / constant(lambda: float(x.std(ddof=ddof)))

    def bs(x: Any, df: int | None = None, knots: Any = None, degree: int = 3) -> Floats:
        def all_knots() -> Floats:
            if knots is None and (df is None or df < degree):
                raise ValueError(f"give its knots, or a df of at least {degree}")
            inner = np.quantile(x, np.linspace(0, 1, df - degree + 2)[1:-1]) if df else knots
            return np.array([x.min(), *inner, x.max()], dtype=float)

        low, *inner, high = constant(all_knots)
        inside = np.asarray((x >= low) & (x <= high))
        bounds = {"lower_bound": low, "upper_bound": high}
        basis = patsy.bs(np.where(inside, x, low), knots=inner, degree=degree, **bounds)
        return np.where(inside[:, None], basis, np.nan)

    functions = {name: getattr(np, name) for name in NUMERIC}
    functions |= {name: getattr(patsy, name) for name in CONTRASTS}
    functions |= {"C": _Categories, "I": lambda x: x, "Q": column, "bs": bs}
    return functions | {"center": center, "scale": scale, "standardize": scale}
