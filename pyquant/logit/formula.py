"""Formulas in patsy's language, in a form that can be stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from pyquant._typing import Array, Floats
from pyquant.data.checks import listing, plain
from pyquant.data.spelling import positions_among
from pyquant.logit.expressions import Categories, Expression

MAX_TERMS = 1_000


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

    def __getstate__(self) -> dict[str, Any]:
        """patsy's objects refuse to be pickled, and are parsed again."""
        return {"text": self.text, "levels": self.levels, "constants": self.constants}

    @cached_property
    def _description(self) -> Any:
        try:
            return patsy.ModelDesc.from_formula(self.text)
        except patsy.PatsyError as error:
            raise ValueError(f"The formula cannot be read: {error}") from None

    @cached_property
    def _factors(self) -> dict[str, Expression]:
        terms = self._description.rhs_termlist
        return {own.code: Expression(own.code) for term in terms for own in term.factors}

    @property
    def outcome(self) -> tuple[str | None, Any]:
        """The column on the left, and the one class that it sets against the rest, if any."""
        codes = [own.code for term in self._description.lhs_termlist for own in term.factors]
        if not codes:
            return None, None
        if len(codes) == 1:
            left = Expression(codes[0])
            if left.column is not None:
                return left.column, None
            if equality := left.equality():
                return equality
        raise ValueError(
            "The left of the formula must be just the column of true labels, or one of its "
            "classes, as in gold == 'Malaria'."
        )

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
            if isinstance(values, Categories):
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
            if isinstance(values, Categories):
                raise ValueError(f"{code!r} must hold numbers, as it did in the fit.")
            gaps = ~np.isfinite(values).all(axis=1)
            if strict and gaps.any():
                raise ValueError(
                    f"{code!r} is missing, infinite or outside its knots in {gaps.sum():,} row(s)."
                )
            return np.where(gaps[:, None], 0, values), gaps
        own = values if isinstance(values, Categories) else Categories(values[:, 0])
        levels = self.levels[code]
        codes, seen = pd.factorize(pd.Series(own.values), use_na_sentinel=False)
        places = np.array(positions_among(levels, seen))
        if strict and (places < 0).any():
            raise ValueError(f"{code!r} has {listing(seen[places < 0])}, not {listing(levels)}.")
        categories = pd.Categorical.from_codes(
            places.clip(0)[codes], pd.Index(levels, dtype=object)
        )
        return patsy.builtins.C(categories, own.contrast), places[codes] < 0
