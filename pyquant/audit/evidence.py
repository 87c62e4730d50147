"""What models say about each row, or its features, as the terms of a multinomial logit."""

import re
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.audit.labels import UNKNOWN, class_key, class_positions
from pyquant.audit.patterns import distinct_values
from pyquant.data.cells import looks_missing
from pyquant.data.features import TableEncoder
from pyquant.design.samples import indicator_rows
from pyquant.errors import mute_warnings

RARE = 0.001  # of the rows; answers that are no class and rarer than this are pooled
REFUTED = 10  # labelled rows with an answer, none of which has it as its class
FLOOR = 0.01  # keeps the logarithm of a probability of zero from ruling a class out
SMOOTHING = 10  # rows with the overall shares, added to those that have an answer
FARTHEST = 4.0  # standard deviations
SEPARATOR = re.compile(r"[._\- :=]")


class Source(Protocol):
    """One model's outputs, or the features.

    Attributes
    ----------
    votes : list of (terms, classes)
        For each weight that all classes share, which term speaks for which class.
    prior : (2, terms)
        The prior standard deviation of a term's coefficient for one class: a part that is fixed,
        and a part that cross-validation scales.
    """

    @property
    def name(self) -> str: ...
    @property
    def votes(self) -> list[Matrix]: ...
    @property
    def prior(self) -> Floats: ...
    def terms(self, X: Table) -> Matrix: ...
    def predicted(self, X: Table) -> Ints | None:
        """Each row's predicted class, or `UNKNOWN`. None if this predicts no class."""

    def opinion(self, X: Table) -> Floats | None:
        """Its own probabilities of the classes, all 0 where it abstains. None likewise."""


@dataclass(frozen=True, eq=False)
class Answers:
    """A column of predicted labels. Its terms are the classes, other answers, and all the rest."""

    column: Any
    n_classes: int
    known: list[Any]
    names_classes: bool

    @property
    def name(self) -> str:
        return str(self.column)

    @property
    def votes(self) -> list[Matrix]:
        return [sparse.eye_array(len(self.known) + 1, self.n_classes)] * self.names_classes

    @property
    def prior(self) -> Floats:
        return np.tile(
            [[0.0], [0.5]] if self.names_classes else [[1.0], [1.0]], len(self.known) + 1
        )

    def _codes(self, X: Table, count: int, other: int) -> Ints:
        """Of the first `count` known answers. The rest get `other`."""
        codes, said = distinct_values(X[self.column])
        places = np.append(class_positions(self.known, said.tolist()), UNKNOWN)
        return np.where((places >= 0) & (places < count), places, other).take(codes)

    def term_codes(self, X: Table) -> Ints:
        return self._codes(X, len(self.known), len(self.known))

    def terms(self, X: Table) -> Matrix:
        return indicator_rows(self.term_codes(X), len(self.known) + 1)

    def predicted(self, X: Table) -> Ints | None:
        return self._codes(X, self.n_classes, UNKNOWN) if self.names_classes else None

    def opinion(self, X: Table) -> Floats | None:
        return self.terms(X)[:, : self.n_classes].toarray() if self.names_classes else None


@dataclass(frozen=True, eq=False)
class ClassScores:
    """A column for each of some classes: probabilities, or else decision values of some `scale`."""

    name: str
    columns: list[Any]
    positions: Ints
    n_classes: int
    scale: float | None

    @property
    def votes(self) -> list[Matrix]:
        own = indicator_rows(self.positions, self.n_classes)
        return [sparse.vstack([own, 0 * own]), sparse.vstack([0 * own, own])]

    @property
    def prior(self) -> Floats:
        return np.array([[0.0, 0.0], [1.0, 0.0]]).repeat(len(self.columns), axis=1)

    def terms(self, X: Table) -> Matrix:
        scores = _numbers(X[self.columns])
        if self.scale is not None:
            scores = special.softmax(np.nan_to_num(scores) / self.scale, axis=1)
        scores = np.nan_to_num(scores).clip(0, 1)
        return np.hstack([scores, np.log1p(scores / FLOOR) / 2])

    def predicted(self, X: Table) -> Ints | None:
        scores = _numbers(X[self.columns])
        best = self.positions[np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)]
        return np.where(np.isnan(scores).all(axis=1), UNKNOWN, best)

    def opinion(self, X: Table) -> Floats | None:
        return self.terms(X) @ self.votes[0]


@dataclass(frozen=True, eq=False)
class Score:
    """A column of numbers. `positive` is the class of two that it is the probability of, if so."""

    column: Any
    centre: float
    scale: float
    gaps: bool
    positive: int | None

    @property
    def name(self) -> str:
        return str(self.column)

    @property
    def votes(self) -> list[Matrix]:
        if self.positive is None:
            return []
        signs = np.where(np.arange(2) == self.positive, self.scale, -self.scale)
        return [sparse.csr_array(np.array([signs, [0, 0]])[: 1 + self.gaps])]

    @property
    def prior(self) -> Floats:
        return np.array([[0.7 * (self.positive is None), 0.0], [0.0, 1.0]])[:, : 1 + self.gaps]

    def terms(self, X: Table) -> Matrix:
        values = (_column(X[self.column])[:, None] - self.centre) / self.scale
        absent = np.isnan(values.clip(-FARTHEST, FARTHEST, out=values))
        values[absent] = 0
        return np.hstack([values, absent]) if self.gaps else values

    def predicted(self, X: Table) -> Ints | None:
        if self.positive is None:
            return None
        values = _column(X[self.column])
        second = values > 0.5 if self.positive else values <= 0.5
        return np.subtract(second, np.isnan(values), dtype=np.int64)

    def opinion(self, X: Table) -> Floats | None:
        if self.positive is None:
            return None
        values = _column(X[self.column]).clip(0, 1)[:, None]
        return np.nan_to_num(np.where(np.arange(2) == self.positive, values, 1 - values))


@dataclass(frozen=True, eq=False)
class Features:
    """Any table or texts."""

    encoder: TableEncoder
    name: str = "features"

    @property
    def votes(self) -> list[Matrix]:
        return []

    @property
    def prior(self) -> Floats:
        spread = 0.3 if self.encoder.words_ is None else 3.0
        return np.tile([[0.0], [spread]], len(self.encoder.feature_names_))

    def terms(self, X: Table) -> Matrix:
        with mute_warnings():  # of rare categories that the excerpt lacked
            terms = self.encoder.transform(X)
        return terms if sparse.issparse(terms) else terms.clip(-FARTHEST, FARTHEST)

    def predicted(self, X: Table) -> None:
        return None

    def opinion(self, X: Table) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Evidence:
    """All the sources side by side.

    They are learnt from an `excerpt` of the rows that takes no notice of which have a label, so
    that rows with and without one are described alike.

    Attributes
    ----------
    associations : (terms, classes) or None
        For each answer of a model: the log of how much oftener the other models then give each
        class. It shows which classes are mistaken for which, and needs no label.
    """

    sources: list[Source]
    associations: Floats | None = None

    @classmethod
    def of_features(cls, excerpt: Table) -> Self:
        return cls([Features(TableEncoder().fit(excerpt))])

    @classmethod
    def of_scores(
        cls, excerpt: pd.DataFrame, labelled: pd.DataFrame, codes: Ints, classes: Array
    ) -> Self:
        """`labelled` are the scores of the rows whose classes are `codes`."""
        sources: list[Source] = []
        rest = list(excerpt.columns)
        for prefix, named in _columns_by_class(excerpt, list(classes)).items():
            positions = class_positions(classes, named.values())
            columns = [name for name, at in zip(named, positions, strict=True) if at >= 0]
            scores = _numbers(excerpt[columns])
            scale = None if _are_probabilities(scores) else float(np.nanstd(scores)) or 1.0
            name = prefix.strip("._- :=") or "scores"
            sources.append(
                ClassScores(name, columns, positions[positions >= 0], len(classes), scale)
            )
            rest = [name for name in rest if name not in columns]
        for name in rest:
            if _is_measured(excerpt[name], classes):
                sources.append(_score(excerpt[[name]], labelled[[name]], codes, classes))
                continue
            others = [a for a in _common(excerpt[name]) if class_positions(classes, [a])[0] < 0]
            others = list({class_key(answer): answer for answer in others}.values())
            speaks = _names_classes(excerpt[name], classes)
            sources.append(Answers(name, len(classes), [*classes, *others], speaks))
        return cls(sources, _associations(sources, excerpt, len(classes)))

    def terms(self, X: Table) -> list[Matrix]:
        return [source.terms(X) for source in self.sources]

    def predicted(self, X: Table) -> dict[str, Ints]:
        """Each model's own classes."""
        found = {source.name: source.predicted(X) for source in self.sources}
        return {name: codes for name, codes in found.items() if codes is not None}


def _associations(sources: list[Source], excerpt: pd.DataFrame, k: int) -> Floats | None:
    if len(sources) < 2 or k < 3:  # with two classes, the votes say as much
        return None
    predicted = [source.predicted(excerpt) for source in sources]
    parts, used = [np.zeros((source.prior.shape[1], k)) for source in sources], 0
    for at, source in enumerate(sources):
        others = [said for n, said in enumerate(predicted) if n != at and said is not None]
        if not isinstance(source, Answers) or not others:
            continue
        places, count = source.term_codes(excerpt) * (k + 1) + 1, len(parts[at])
        pairs = np.mean([np.bincount(places + said, None, count * (k + 1)) for said in others], 0)
        pairs = pairs.reshape(count, k + 1)[:, 1:]
        shares = (pairs.sum(axis=0) + 1) / (pairs.sum() + k)
        pairs += SMOOTHING * shares
        parts[at], used = np.log(pairs / pairs.sum(axis=1, keepdims=True) / shares), used + 1
    return np.vstack(parts) / used if used else None


def named_classes(excerpt: pd.DataFrame, labelled: pd.DataFrame, shown: list[Any]) -> list[Any]:
    """What the models take for classes, whether or not a label has shown them.

    An answer such as "unsure" is told from a class only by the labels, which never bear it out.
    """
    by_class = _columns_by_class(excerpt, shown)
    named = [label for columns in by_class.values() for label in columns.values()]
    for name in excerpt.columns.difference([c for own in by_class.values() for c in own], False):
        if not _is_measured(excerpt[name], shown) and _names_classes(excerpt[name], shown):
            counts = dict(zip(*_counted(labelled[name]), strict=True))
            named += [
                answer
                for answer in _common(excerpt[name])
                if (counts.get(answer, 0) < REFUTED or len(shown) == 1)
                and not looks_missing(str(answer))
            ]
    return named


def guessed_classes(excerpt: pd.DataFrame) -> tuple[Array, Ints]:
    """With no label to go by: the classes that the models name, and the first model's votes."""
    coded = [
        name for name in excerpt if not _is_measured(excerpt[name], []) or _is_whole(excerpt[name])
    ]
    named = [a for name in coded for a in _common(excerpt[name]) if not looks_missing(str(a))]
    amounts = [str(name) for name in excerpt if name not in coded]
    if not named and len(amounts) > 1:
        named = [SEPARATOR.split(name)[-1] for name in amounts]
        named = named if _columns_by_class(excerpt, named) else []
    classes = list({class_key(name): name for name in named}.values())
    classes = classes if len(classes) > 1 else [*classes, "(one)", "(other)"][:2]
    votes = np.ones(len(excerpt), dtype=np.int64)
    if coded:
        codes, said = pd.factorize(excerpt[coded[0]])
        votes = np.append(class_positions(classes, said), 0)[codes].clip(0)
    return np.array(classes, dtype=object), votes


def _is_whole(column: pd.Series) -> bool:
    values = _distinct_numbers(column)
    return len(values) <= 100 and not (values % 1).any()


def _column(column: pd.Series) -> Floats:
    """NaN stands for a gap or a word."""
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    values = (
        column.to_numpy(dtype=float, na_value=np.nan)
        if column.dtype != float
        else column.to_numpy()
    )
    if np.isinf(values).any():
        raise ValueError(f"Column {column.name!r} has infinite scores. Correct or empty them.")
    return values


def _numbers(columns: pd.DataFrame) -> Floats:
    return np.column_stack([_column(column) for _, column in columns.items()])


def _counted(column: pd.Series) -> tuple[Array, Ints]:
    """The values that occur, and how often."""
    codes, values = distinct_values(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    return np.asarray(values, dtype=object)[counts > 0], counts[counts > 0]


def _common(column: pd.Series) -> list[Any]:
    values, counts = _counted(column)
    common = values[counts >= max(2, RARE * len(column))]
    return sorted((answer for answer in common if str(answer).strip()), key=str)


def _distinct_numbers(column: pd.Series) -> Floats:
    """NaN stands for a word."""
    return _column(pd.Series(_counted(column)[0], name=column.name))


def _names_classes(column: pd.Series, classes: Any) -> bool:
    return bool((class_positions(classes, _counted(column)[0]) >= 0).any())


def _is_measured(column: pd.Series, classes: Any) -> bool:
    """Whether it holds amounts, and not codes of classes."""
    if column.dtype.kind == "f" and column.iloc[:1000].nunique() > 10 * len(classes) + 100:
        return True
    values = _distinct_numbers(column)
    if np.isnan(values).any() or not len(values):
        return False
    if len(values) > 10 * len(classes) + 100:
        return True
    said, counts = _counted(column)
    known = class_positions(classes, said) >= 0
    fractions = values[~known] % 1 > 0
    return bool(fractions.any() or (len(values) > 2 and counts[known].sum() < counts.sum() / 2))


def _are_probabilities(scores: Floats) -> bool:
    return not ((scores < -1e-6) | (scores > 1 + 1e-6)).any()


def _columns_by_class(excerpt: pd.DataFrame, classes: list[Any]) -> dict[str, dict[Any, str]]:
    """For each prefix, such as "gpt_" in "gpt_yes" and "gpt_no": its columns and their classes."""
    found: dict[str, dict[Any, str]] = {}
    for name in excerpt.columns:
        if excerpt[name].dtype.kind != "f" and np.isnan(_distinct_numbers(excerpt[name])).any():
            continue
        text = str(name)
        for start in (0, *(match.end() for match in SEPARATOR.finditer(text))):
            found.setdefault(text[:start], {})[name] = text[start:]
    chosen: dict[str, dict[Any, str]] = {}
    for prefix, named in sorted(found.items()):
        named = {n: own for n, own in named.items() if not any(n in c for c in chosen.values())}
        known = class_positions(classes, named.values()) >= 0
        if len(named) < 2 or not known.any():
            continue
        sums = _numbers(excerpt[list(named)]).sum(axis=1)
        if (abs(sums[~np.isnan(sums)] - 1) < 0.05).all():
            chosen[prefix] = named
        elif known.sum() > 1 and not all(_codes_only(excerpt[n], classes) for n in named):
            chosen[prefix] = {n: named[n] for n, keep in zip(named, known, strict=True) if keep}
    return chosen


def _codes_only(column: pd.Series, classes: list[Any]) -> bool:
    """As "model_1" and "model_2" hold, though their names end in classes."""
    return not _is_measured(column, classes)


def _score(excerpt: pd.DataFrame, labelled: pd.DataFrame, codes: Ints, classes: Array) -> Score:
    values, own = _numbers(excerpt)[:, 0], _numbers(labelled)[:, 0]
    known, positive = values[~np.isnan(values)], None
    if len(classes) == 2 and _are_probabilities(known):
        # Which class it speaks for is read from the labels; it only decides the count shown.
        agreement = np.nansum((own - 0.5) * (codes - 0.5))
        positive = int(agreement >= 0)
    scale = float(known.std()) or 1.0
    return Score(excerpt.columns[0], float(known.mean()), scale, len(known) < len(values), positive)
