"""Ways to draw test samples from labelled rows. Each yields row positions."""

import inspect
import itertools
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Seed
from pyquant.data.checks import (
    as_column,
    as_seed,
    check_choice,
    check_count,
    check_number,
    generator,
    listing,
)
from pyquant.data.features import TableEncoder
from pyquant.data.labels import class_vector
from pyquant.data.parameters import inherit_parameters
from pyquant.data.tables import take_rows
from pyquant.design.labelled import Labelled
from pyquant.design.training import Reading
from pyquant.errors import mute_warnings

DEFAULT_SAMPLE_SIZE = 500
MAX_SAMPLES = 1_000_000
MAX_DRAWN_ROWS = 200_000_000  # samples × sample size
TILT_LIMIT = 3.0  # standard deviations, so that one outlier cannot fill a sample

Rng = np.random.Generator


class Protocol:
    """The base of all protocols."""

    @property
    def _sets_shares(self) -> bool:
        return False

    def samples(self, y: Any, *, X: Any = None, groups: Any = None) -> Iterator[Ints]:
        """The row positions of each sample.

        Parameters
        ----------
        y : sequence or column name
            Each row's class.
        X : table
            The features, for `ConditionalShift`, or the frame whose columns are named.
        groups : sequence or column name
            Each row's group, for `Groups`.

        Returns
        -------
        iterator of arrays
            Positions from 0, as `predict_samples` takes them.
        """
        data = Labelled.build(
            np.zeros(len(y)) if X is None else X,
            y,
            Reading("fixed", by_position=True),
            groups=groups,
        )
        return (rows for _, rows in self._draw(data.with_rows(None) if X is None else data, 0))

    def _draw(self, pool: Labelled, stream: int) -> Iterator[tuple[Any, Ints]]:
        """Each sample's group, or None, and its rows. Bad options are refused at the call.

        `pool` may lack some of its classes. Each `stream` has random numbers of its own.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class _Sampler(Protocol):
    """Draws samples of one size.

    Parameters
    ----------
    sample_size : int or None
        Rows in each sample. None is 500, or the number of rows if that is less.
    n_samples : int
        How many samples.
    replace : bool
        Draw with replacement, as QuaPy does. Otherwise a sample repeats a row only when it needs
        more of a class than there are.
    random_state : int, Generator or None
        Seeds the draws.
    """

    sample_size: int | None = None
    _: KW_ONLY
    replace: bool = False
    random_state: Seed = 0

    def _start(self, count: int, default_size: int, stream: int) -> tuple[int, Rng]:
        check_choice("replace", self.replace, (True, False))
        size = min(DEFAULT_SAMPLE_SIZE, default_size)
        if self.sample_size is not None:
            size = check_count("sample_size", self.sample_size)
        if count > MAX_SAMPLES or count * size > MAX_DRAWN_ROWS:
            shown = f"{count:,}" if count < 10**18 else f"about 1e{math.log10(count):.0f}"
            raise ValueError(
                f"{type(self).__name__} would draw {shown} samples of {size:,} rows. The limits "
                f"are {MAX_SAMPLES:,} samples and {MAX_DRAWN_ROWS:,} rows in all. Ask for fewer; "
                "UPP covers the same shares as a grid with any number of samples."
            )
        return size, generator(as_seed(self.random_state), stream)


class _Deck:
    """Deals simple random samples of some rows. Once a sample holds them all, they repeat."""

    def __init__(self, rows: Ints, replace: bool, rng: Rng) -> None:
        self.rows, self.replace, self.rng, self.left = rows, replace, rng, rows[:0]

    def deal(self, count: int) -> Ints:
        if self.replace:
            return self.rows[self.rng.integers(len(self.rows), size=count)]
        rounds, rest = divmod(count, len(self.rows))
        if rest > len(self.left):
            self.left = self.rng.permutation(self.rows)
        hand, self.left = self.left[:rest], self.left[rest:]
        return np.concatenate([hand, *[self.rows] * rounds]) if rounds else hand


@dataclass(frozen=True)
class _ShareSampler(_Sampler):
    """Chooses each sample's shares, then draws that many rows from each class."""

    @property
    def _sets_shares(self) -> bool:
        return True

    def _count(self, n_classes: int) -> int:
        return check_count("n_samples", self.n_samples)  # type: ignore[attr-defined]

    def _shares(self, pool: Labelled, present: Ints, count: int, rng: Rng) -> Floats:
        return rng.dirichlet(np.ones(len(present)), count)

    def _rows(self, pool: Labelled, members: list[Ints], counts: Ints, rng: Rng) -> Iterator[Ints]:
        decks = [_Deck(rows, self.replace, rng) for rows in members]
        for wanted in counts.tolist():
            yield np.concatenate([deck.deal(n) for deck, n in zip(decks, wanted, strict=True)])

    def _draw(self, pool: Labelled, stream: int) -> Iterator[tuple[Any, Ints]]:
        present = np.unique(pool.labels)
        count = self._count(len(present))
        size, rng = self._start(count, len(pool), stream)
        if count * len(present) > MAX_DRAWN_ROWS:
            raise ValueError(f"{count:,} samples of {len(present):,} classes are too many.")
        counts = _apportion(self._shares(pool, present, count, rng), size, rng)
        members = [np.flatnonzero(pool.labels == k) for k in present]
        return ((None, np.sort(rows)) for rows in self._rows(pool, members, counts, rng))


def _apportion(shares: Floats, size: int, rng: Rng) -> Ints:
    """Counts that sum to `size`, by largest remainder, with ties broken at random."""
    exact = shares * size
    counts = np.floor(exact + 1e-9).astype(np.int64)
    remainders = exact - counts + 1e-9 * rng.random(shares.shape)
    ranks = (-remainders).argsort(axis=1).argsort(axis=1)
    return counts + (ranks < (size - counts.sum(axis=1))[:, None])


@inherit_parameters
@dataclass(frozen=True)
class UPP(_ShareSampler):
    """The uniform prevalence protocol: shares drawn uniformly from the simplex.

    Examples
    --------
    >>> import pyquant as pq
    >>> protocol = pq.evaluation.UPP(sample_size=20, n_samples=3)
    >>> [len(rows) for rows in protocol.samples(["a", "b"] * 50)]
    [20, 20, 20]
    """

    _: KW_ONLY
    n_samples: int = 200


@inherit_parameters
@dataclass(frozen=True)
class APP(_ShareSampler):
    """The artificial prevalence protocol: every vector of shares on a grid.

    With K classes there are `repeats` × C(`grid_points` + K − 2, K − 1) samples.

    Parameters
    ----------
    grid_points : int
        Shares for each class, evenly spaced from 0 to 1.
    repeats : int
        Samples at each point.

    References
    ----------
    Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.
    """

    _: KW_ONLY
    grid_points: int = 21
    repeats: int = 10

    def _count(self, n_classes: int) -> int:
        steps = check_count("grid_points", self.grid_points, 2) - 1
        return check_count("repeats", self.repeats) * math.comb(steps + n_classes - 1, steps)

    def _shares(self, pool: Labelled, present: Ints, count: int, rng: Rng) -> Floats:
        # Stars and bars: the gaps between K − 1 bars are the steps that each class gets.
        steps, n_bars = int(self.grid_points) - 1, len(present) - 1
        bars = np.array(list(itertools.combinations(range(steps + n_bars), n_bars)), dtype=float)
        gaps = np.diff(bars, prepend=-1, append=steps + n_bars) - 1
        return np.repeat(gaps / steps, int(self.repeats), axis=0)


@inherit_parameters
@dataclass(frozen=True)
class Dirichlet(_ShareSampler):
    """Shares drawn from a Dirichlet distribution.

    Parameters
    ----------
    alpha : number, or one for each class
        Above 1 the shares gather toward the centre, below 1 toward the corners.
    centre : "uniform" or "natural"
        With "natural", `alpha` is multiplied by K times the rows' own shares, which are then
        the mean.
    """

    _: KW_ONLY
    alpha: Any = 1.0
    centre: str = "uniform"
    n_samples: int = 200

    def _shares(self, pool: Labelled, present: Ints, count: int, rng: Rng) -> Floats:
        check_choice("centre", self.centre, ("uniform", "natural"))
        if np.isscalar(self.alpha):
            alpha = np.full(pool.n_classes, check_number("alpha", self.alpha, 0, strict=True))
        elif (alpha := class_vector("alpha", self.alpha, pool.classes)).min() <= 0:
            raise ValueError("alpha must be positive for every class.")
        if self.centre == "natural":
            alpha = alpha * len(present) * pool.shares
        return rng.dirichlet(alpha[present], count)


@inherit_parameters
@dataclass(frozen=True)
class ConditionalShift(Dirichlet):
    """As `Dirichlet`, but P(x|y) shifts too, which breaks what nearly every method assumes.

    Each sample has a random direction among the standardised features. Within each class, rows
    are drawn, with replacement, in proportion to exp(`strength` × z), where z is their
    standardised position along it. Normal features move by `strength` standard deviations.

    Parameters
    ----------
    strength : float
        How far the features move, in standard deviations.
    replace : bool
        Rows are drawn with replacement.
    """

    _: KW_ONLY
    strength: float = 1.0
    replace: bool = True

    def _rows(self, pool: Labelled, members: list[Ints], counts: Ints, rng: Rng) -> Iterator[Ints]:
        strength = check_number("strength", self.strength, 0, 100)
        if pool.X is None:
            raise ValueError("ConditionalShift needs the features: pass X.")
        if not self.replace:
            raise ValueError("ConditionalShift always draws with replacement.")
        with mute_warnings():
            features = TableEncoder().fit_transform(pool.X)

        def tilted(wanted: Ints) -> Ints:
            along, parts = features @ rng.standard_normal(features.shape[1]), []
            for rows, n in zip(members, wanted, strict=True):
                z = (along[rows] - along[rows].mean()) / (along[rows].std() or 1.0)
                odds = np.exp(strength * z.clip(-TILT_LIMIT, TILT_LIMIT))
                parts.append(rng.choice(rows, n, p=odds / odds.sum()))
            return np.concatenate(parts)

        return map(tilted, counts)


@inherit_parameters
@dataclass(frozen=True)
class NPP(_Sampler):
    """The natural prevalence protocol: simple random samples, whose shares barely move.

    Parameters
    ----------
    sample_size : int or None
        Rows in each sample. None is 500, or half of the rows if that is less.
    """

    _: KW_ONLY
    n_samples: int = 200

    def _draw(self, pool: Labelled, stream: int) -> Iterator[tuple[Any, Ints]]:
        count = check_count("n_samples", self.n_samples)
        size, rng = self._start(count, max(len(pool) // 2, 1), stream)
        if size > len(pool) and not self.replace:
            raise ValueError(
                f"sample_size is {size:,}, but there are {len(pool):,} rows to draw from. Lower "
                "it, or pass replace=True."
            )
        deck = _Deck(np.arange(len(pool)), self.replace, rng)
        return ((None, np.sort(deck.deal(size))) for _ in range(count))


@dataclass(frozen=True)
class Groups(Protocol):
    """The user's own samples: each group, such as a site, a week or a topic, in sorted order.

    Parameters
    ----------
    within : protocol, its name, or None
        Draws samples from each group, in place of taking it whole.
    min_size : int
        Groups with fewer rows are no samples.
    """

    within: Any = None
    _: KW_ONLY
    min_size: int = 1

    @property
    def _sets_shares(self) -> bool:
        return self.within is not None and as_protocol(self.within)._sets_shares

    def _draw(self, pool: Labelled, stream: int) -> Iterator[tuple[Any, Ints]]:
        members = self._members(pool.groups)
        if self.within is None:
            return iter(members.items())
        inner = as_protocol(self.within)
        return (
            (group, rows[positions])
            for number, (group, rows) in enumerate(members.items())
            for _, positions in inner._draw(take(pool, rows), stream << 32 | number)
        )

    def _members(self, groups: Array | None) -> dict[Any, Ints]:
        if groups is None:
            raise ValueError(f"{type(self).__name__} needs groups=, the group of each row.")
        least = check_count("min_size", self.min_size)
        codes, names = pd.factorize(groups, sort=True)
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return {name: own for name, own in zip(names, rows, strict=True) if len(own) >= least}


@inherit_parameters
@dataclass(frozen=True)
class LeaveOneGroupOut(Groups):
    """As `Groups`, but each group is estimated by a model trained on all the others."""

    def splits(self, groups: Any) -> Iterator[tuple[Ints, Ints]]:
        """The training and test positions for each group.

        Parameters
        ----------
        groups : sequence
            Each row's group.

        Returns
        -------
        iterable of pairs of arrays
            The positions of the other groups' rows, and of the group's own.
        """
        column = as_column("groups", groups).to_numpy()
        members = self._members(column)
        if len(pd.unique(column)) < 2:
            raise ValueError("LeaveOneGroupOut needs at least two groups.")
        return ((np.delete(np.arange(len(column)), rows), rows) for rows in members.values())


def take(data: Labelled, positions: Ints) -> Labelled:
    """Some of the rows, which may lack a class."""
    return Labelled(
        None if data.X is None else take_rows(data.X, positions),
        data.labels[positions],
        data.classes,
        data.design.take(positions),
        None if data.groups is None else data.groups[positions],
    )


NAMED: dict[str, type[Protocol]] = {
    "upp": UPP,
    "app": APP,
    "npp": NPP,
    "dirichlet": Dirichlet,
    "conditional-shift": ConditionalShift,
    "groups": Groups,
    "leave-one-group-out": LeaveOneGroupOut,
}


def as_protocol(protocol: Any, random_state: Seed = 0, **options: Any) -> Protocol:
    """A protocol as it is, or from its name with `options` that are not None."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(protocol, Protocol):
        if options:
            raise ValueError(f"Give {listing(options)} to the protocol itself.")
        return protocol
    spellings = {name.replace("-", ""): kind for name, kind in NAMED.items()}
    name = (
        protocol.casefold().replace("-", "").replace("_", "") if isinstance(protocol, str) else ""
    )
    if name not in spellings:
        raise ValueError(f"Unknown protocol {protocol!r}. Choose from {listing(NAMED, 10)}.")
    accepted = inspect.signature(spellings[name]).parameters
    if unknown := [option for option in options if option not in accepted]:
        raise ValueError(f"The protocol {protocol!r} takes no {listing(unknown)}.")
    if "random_state" in accepted:
        options["random_state"] = random_state
    return spellings[name](**options)
