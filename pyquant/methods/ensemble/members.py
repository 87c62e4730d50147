"""A member quantifier as plain data, and the scores of all members side by side."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.equation import FEATURE_SOURCES
from pyquant.errors import PyquantWarning, keep_warnings, mute_warnings
from pyquant.methods.base import Quantifier
from pyquant.methods.registry import make_method
from pyquant.scores.scorers import Scorer


def method_on_scores(role: str, given: Any) -> Quantifier:
    """An unfitted method that can learn from any probabilities, from its name or an instance."""
    method = make_method(given)
    plain = type(method).fit_scorer is Quantifier.fit_scorer
    if not plain or method.source() in FEATURE_SOURCES or vars(method)["classifier"] is not None:
        raise ValueError(
            f"{role} must read a classifier's outputs and have no classifier of its own, as "
            f"'PACC' or DyS(bins=10) do, unlike {method!r}."
        )
    return method


def _numbered(data: Labelled) -> Labelled:
    return replace(data, positions=np.arange(len(data)))


@dataclass(frozen=True, eq=False)
class Member:
    """With the committee's validation rows, all that is needed to rebuild a fitted quantifier.

    Attributes
    ----------
    positions, weights : (own validation rows,)
        Which of the committee's validation rows it uses, and how much each counts. If it is not
        `validated`, these are the rows that it was trained on.
    shape, dtype, is_sparse
        The form of one row's scores.
    """

    scorer: Scorer
    training_shares: Floats
    seed: int
    validated: bool
    positions: Ints
    weights: Floats
    shape: tuple[int, ...]
    dtype: str
    is_sparse: bool

    def own_rows(self, rows: Labelled) -> Labelled:
        own = rows.take(self.positions, "held-out")
        return replace(own, design=replace(own.design, weights=self.weights))

    def rebuild(self, template: Quantifier, rows: Labelled) -> Quantifier:
        """`rows` are all the committee's validation rows, with this member's scores and labels."""
        model, own = clone(template), self.own_rows(rows)
        with mute_warnings():  # what can be identified is judged for the committee as a whole
            model.begin(rows.classes, self.training_shares, self.seed)
            model.adopt(self.scorer, own if self.validated else own.with_rows(None))
        return model


@dataclass(frozen=True, eq=False)
class MemberFit:
    """A member, its scores for all the committee's validation rows, and its warnings."""

    member: Member
    scores: Matrix
    warnings: list[PyquantWarning]


def fit_member(
    template: Quantifier,
    data: Labelled,
    held_out: Labelled | None,
    seed: int,
    resample: tuple[Ints, Floats] | None = None,
) -> MemberFit:
    """Fit on `data`, or on the distinct positions and the weights of a `resample` of it."""
    model, training = clone(template), _numbered(data)
    if resample is not None:
        training = training.take(resample[0])
        design: Design = replace(training.design, weights=resample[1])
        training = replace(training, design=design)
    reference = data if held_out is None else held_out
    offered = training if held_out is None else _numbered(held_out)
    with keep_warnings() as raised:
        model.begin(data.classes, training.shares, seed)
        scorer, validation = model.fit_scorer(training, None if held_out is None else offered)
    used = offered if validation is None else validation
    positions = used.positions
    assert positions is not None
    scored = positions[:0] if validation is None else positions
    rest = np.setdiff1d(np.arange(len(reference)), scored)
    parts = [] if validation is None else [validation.X]
    if len(rest):
        with mute_warnings():  # a category missing from one resample is no fault of the data
            parts.append(scorer(take_rows(reference.X, rest)))
    is_sparse = sparse.issparse(parts[-1])
    scores = sparse.vstack(parts, format="csr") if is_sparse else np.concatenate(parts)
    member = Member(
        scorer,
        training.shares,
        seed,
        validation is not None,
        positions,
        used.design.weights,
        scores.shape[1:],
        scores.dtype.name,
        is_sparse,
    )
    return MemberFit(member, scores[np.argsort(np.concatenate([scored, rest]))], raised)


def join_scores(blocks: list[Matrix]) -> Matrix:
    blocks = [block.reshape(block.shape[0], -1) for block in blocks]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr", dtype=float)
    return np.hstack(blocks, dtype=float)


def split_scores(joined: Matrix, members: tuple[Member, ...]) -> list[Matrix]:
    """Undo `join_scores`."""
    joined = joined.tocsc() if sparse.issparse(joined) else joined
    blocks, start = [], 0
    for member in members:
        block = joined[:, start : (start := start + int(np.prod(member.shape)))]
        if member.is_sparse:
            blocks.append(sparse.csr_array(block, dtype=member.dtype))
        else:
            block = block.toarray() if sparse.issparse(block) else block
            blocks.append(np.ascontiguousarray(block, member.dtype).reshape(-1, *member.shape))
    return blocks
