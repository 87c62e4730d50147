"""The public description of a survey, which is made once and passed as `design=`."""

from copy import copy
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Table
from pyquant.data.checks import as_column, check_choice, check_number, listing, refuse_rows
from pyquant.data.spelling import as_names, find_columns
from pyquant.data.tables import as_table, column_or_values
from pyquant.design import calibration
from pyquant.design.base import Design
from pyquant.design.replicated import ReplicateDesign, check_replicates, replicate_scales
from pyquant.design.stages import SINGLE_CLUSTER, MultistageDesign, Stage
from pyquant.wording import option


class SurveyDesign:
    """How the rows of a table were sampled: in stages, or as its replicate weights say.

    Pass it as `design=`, with the same rows in the same order. It is never changed: `calibrate`,
    `post_stratify` and `subset` each return a new one.

    Parameters
    ----------
    data : DataFrame
        The whole sample. The other arguments name its columns.
    weights : column name
        How many members of the population each row stands for. By default they follow from `fpc`.
    strata, clusters : column name, or a list with one for each stage
        Clusters are nested in strata and in the stage before, so their codes may repeat. A stage
        with no clusters drew rows. A stage with no strata is None in the list.
    fpc : column name, or a list with one for each stage
        The finite population correction: how many units the row's stratum has, or the fraction
        that was drawn. A stratum that was drawn whole holds certainty clusters, which vary only at
        the next stage. Without it, the first stage counts as drawn with replacement, and the later
        ones add nothing.
    single_cluster : "fail", "adjust", "average", "certainty" or "remove"
        For a stratum from which one cluster was drawn: raise an error; compare the cluster with
        the mean of all clusters, which is conservative; give it the other strata's mean variance;
        take it as chosen with certainty; or let it add no variance.
    replicate_weights : list of column names, or a pattern such as "repwt*"
        They take the place of strata, clusters and fpc.
    replicate_type : "jk1", "jk2", "jkn", "brr", "fay", "bootstrap" or "sdr"
        The jackknife without strata, with pairs, or with strata; balanced repeated replication,
        plain or Fay's; the bootstrap; or successive differences, as in the ACS and CPS.
    rho : float
        Fay's coefficient.
    replicate_scale : float, or one for each replicate
        What a replicate's squared deviation is multiplied by. By default it follows from the type,
        except for "jkn".
    multipliers : bool
        Whether the replicate columns multiply `weights`, rather than replace them.
    mse : bool
        Take deviations from the full sample's estimate, and not from the replicates' mean. By
        default that is done for "sdr".
    df : float
        The replicates' degrees of freedom. By default, the rank of their weights less one.
    negative_weights : bool
        Accept weights below zero, as from a linear calibration. By default they are refused,
        because they are more often codes for a missing value.

    Attributes
    ----------
    data : DataFrame
        The rows that it describes.
    columns : list
        The columns that it reads, which `estimate` and `fit` do not take for features.

    References
    ----------
    Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. Springer.

    Lumley (2004). Analysis of complex survey samples. Journal of Statistical Software 9(8).

    Examples
    --------
    >>> import pandas as pd
    >>> import pyquant as pq
    >>> rows = pd.DataFrame({"zone": list("aaabbb"), "size": [30, 30, 30, 6, 6, 6]})
    >>> pq.SurveyDesign(rows, strata="zone", fpc="size").weights.round(1).tolist()
    [10.0, 10.0, 10.0, 2.0, 2.0, 2.0]
    """

    def __init__(
        self,
        data: Any,
        *,
        weights: str | None = None,
        strata: Any = None,
        clusters: Any = None,
        fpc: Any = None,
        single_cluster: str = "fail",
        replicate_weights: Any = None,
        replicate_type: str | None = None,
        rho: float | None = None,
        replicate_scale: Any = None,
        multipliers: bool = False,
        mse: bool | None = None,
        df: float | None = None,
        negative_weights: bool = False,
    ) -> None:
        if not isinstance(data := as_table(data, "data"), pd.DataFrame):
            raise ValueError(f"data must be a data frame, not {type(data).__name__}.")
        check_choice("single_cluster", single_cluster, SINGLE_CLUSTER)
        self.data: pd.DataFrame = data.copy(deep=False)
        self.columns: list[Any] = []
        self._design: Design
        given = None if weights is None else self._weights(weights, negative_weights)
        if replicate_weights is None:
            options = (replicate_type, rho, replicate_scale, mse, df, multipliers or None)
            if any(value is not None for value in options):
                raise ValueError("The options for replicates need replicate_weights.")
            stages = self._stages(strata, clusters, fpc)
            self._design = MultistageDesign.of(len(data), given, stages, single_cluster)
            return
        if given is None or any(value is not None for value in (strata, clusters, fpc)):
            raise ValueError(
                "replicate_weights need weights, and take the place of strata, clusters and fpc."
            )
        names = replicate_columns(data.columns, replicate_weights, self.columns)
        replicates = np.column_stack([self._numbers("replicate_weights", name) for name in names])
        self._design = ReplicateDesign.of(
            given,
            replicates * given[:, None] if multipliers else replicates,
            replicate_scales(replicate_type, len(names), rho, replicate_scale),
            str(replicate_type).lower() == "sdr" if mse is None else bool(mse),
            None if df is None else check_number("df", df, 1),
        )
        check_replicates(self._design, multipliers)

    def _column(self, role: str, name: Any) -> pd.Series:
        if not isinstance(name, str | int):
            raise ValueError(f"{role} must name a column of data, not be a {type(name).__name__}.")
        self.columns += find_columns(self.data.columns, [name], "The data")
        return as_column(f"{role} ({name})", self.data[self.columns[-1]])

    def _numbers(self, role: str, name: Any) -> Floats:
        numbers = pd.to_numeric(self._column(role, name), errors="coerce")
        values = numbers.to_numpy(dtype=float, na_value=np.nan, copy=True)
        bad = np.isnan(values) if role == "fpc" else ~np.isfinite(values)
        refuse_rows(f"{role} ({name})", "not a finite number", bad)
        return values

    def _weights(self, name: Any, may_be_negative: bool) -> Floats:
        weights = self._numbers("weights", name)
        advice = f"If a calibration made them so, pass {option('negative_weights', True)}."
        refuse_rows(f"weights ({name})", "negative", (weights < 0) & (not may_be_negative), advice)
        if not weights.sum() > 0:
            raise ValueError(f"weights ({name}) must add up to more than zero.")
        return weights

    def _stages(self, strata: Any, clusters: Any, fpc: Any) -> list[Stage]:
        stages: list[Stage] = []
        listed = (
            own if isinstance(own, list | tuple) else [own] for own in (strata, clusters, fpc)
        )
        for stratum, cluster, size in zip_longest(*listed):
            if stages and stages[-1].clusters is None:
                raise ValueError(
                    "A list has a column for each stage, but only clusters can be sampled further. "
                    "To cross columns, make them one."
                )
            sizes = None if size is None else self._numbers("fpc", size)
            if sizes is not None:
                refuse_rows(f"fpc ({size})", "negative", sizes < 0)
            stages.append(
                Stage(
                    None if stratum is None else self._column("strata", stratum),
                    None if cluster is None else self._column("clusters", cluster),
                    sizes,
                )
            )
        return stages or [Stage()]

    @property
    def weights(self) -> pd.Series:
        """The rows' weights, after any calibration."""
        return pd.Series(self._design.weights, self.data.index, name="weight", copy=True)

    @property
    def degrees_of_freedom(self) -> float:
        """Clusters less strata, or the rank of the replicate weights less one."""
        return self._design.degrees_of_freedom

    def calibrate(
        self,
        *totals: Any,
        population_size: float | None = None,
        method: str = "linear",
        bounds: tuple[float, float] | None = None,
    ) -> Self:
        """Change the weights as little as can be, so that they reproduce a population's totals.

        Parameters
        ----------
        *totals
            Each is `{column: {level: count}}`, `{column: total}` for a numeric column, a dict of
            several of those, or a table of counts as for `post_stratify`.
        population_size : float
            Needed only if there are no counts, which imply it.
        method : "linear", "raking" or "logit"
            The regression estimator, whose weights can be negative; raking, whose cannot; or a
            raking that stays within `bounds`.
        bounds : (float, float)
            For "logit", the least and the most that a weight may be multiplied by.

        Returns
        -------
        SurveyDesign
            With the new weights, and with errors that count the calibration.

        References
        ----------
        Deville and Särndal (1992). Calibration estimators in survey sampling. JASA 87, 376-382.
        """
        known = calibration.read_totals(self.data, self._design.weights, totals, population_size)
        return self._with(self.data, calibration.calibrate(self._design, *known, method, bounds))

    def post_stratify(self, population: Any) -> Self:
        """Scale the weights in each cell of a table to the population's count there.

        Parameters
        ----------
        population : DataFrame, Series or dict
            A frame with a column for each grouping and a last one for the counts; a series with a
            named index, as from `value_counts`; or `{column: {level: count}}`.

        Returns
        -------
        SurveyDesign
            With the new weights, and with errors that count the post-stratification.
        """
        if isinstance(population, dict) and len(population) != 1:
            raise ValueError(
                "Give one table of cells, such as {column: {level: count}}. For several margins, "
                "use calibrate."
            )
        return self.calibrate(population)

    def subset(self, rows: Any) -> Self:
        """The design of a domain, whose errors count that its size was left to chance.

        Parameters
        ----------
        rows : sequence of bool, or column name
            True for each row of the domain.

        Returns
        -------
        SurveyDesign
            For the rows in its `data`.
        """
        marks = as_column("rows", column_or_values(self.data, rows, "rows"), len(self.data))
        if not pd.api.types.is_bool_dtype(marks):
            raise ValueError(f"rows must be True or False for each row, not {marks.dtype}.")
        positions = np.flatnonzero(marks.to_numpy(dtype=bool))
        if not self._design.weights[positions].sum() > 0:
            raise ValueError("The subset is empty: its rows have no weight.")
        return self._with(self.data.iloc[positions], self._design.domain(positions))

    def _with(self, data: pd.DataFrame, design: Design) -> Self:
        other = copy(self)
        other.data, other._design = data, design
        return other

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return (
            f"<SurveyDesign: {len(self):,} rows that stand for {self._design.weights.sum():,.0f}, "
            f"with {self.degrees_of_freedom:,.0f} degrees of freedom>"
        )


def replicate_columns(columns: Any, given: Any, taken: list[Any]) -> list[Any]:
    """The columns with these names, or that match them as patterns and are not `taken`."""
    names = []
    for name in as_names(given):
        if isinstance(name, str) and name not in columns and set(name) & set("*?["):
            pattern = name.casefold()
            names += [
                own
                for own in columns
                if fnmatchcase(str(own).casefold(), pattern) and own not in taken
            ]
        else:
            names += find_columns(columns, [name], "The data")
    if len(names) < 2 or len({*names, *taken}) < len(names) + len(set(taken)):
        raise ValueError(
            "replicate_weights must name two or more columns besides the weights, each once, but "
            f"gives {listing(names) or 'none'}. The data has {listing(columns, 12)}."
        )
    return names


def design_for(X: Table, design: Any, **others: Any) -> Design:
    """The `design` argument, checked against the rows and the arguments that it replaces."""
    if not isinstance(design, SurveyDesign | Design):
        raise ValueError(f"design must be a SurveyDesign, not {type(design).__name__}.")
    if both := [name for name, value in others.items() if value is not None]:
        raise ValueError(
            f"A survey design brings its own weights, strata and clusters, so give no {both[0]}."
        )
    if len(design) != X.shape[0]:
        raise ValueError(
            f"The design has {len(design):,} rows, and the table {X.shape[0]:,}. For some of a "
            "survey's rows, pass design.subset(rows)."
        )
    if isinstance(design, Design):
        return design
    if isinstance(X, pd.DataFrame | pd.Series) and _are_other_rows(X, design):
        raise ValueError(
            "The table's rows are not those of the design, or are in another order. Make the "
            "design from this table."
        )
    return design._design


def _are_other_rows(X: pd.DataFrame | pd.Series, design: SurveyDesign) -> bool:
    ours, theirs = design.data.index, X.index
    if not ours.equals(theirs) and ours.isin(theirs).all():
        return True
    shared = [name for name in design.columns[:4] if name in getattr(X, "columns", ())]
    return any(_differ(X[name], design.data[name]) for name in shared)


def _differ(one: pd.Series, other: pd.Series) -> bool:
    """By value where both are numbers. Names may have been tidied, so there by their pattern."""
    first, second = (
        pd.to_numeric(own.astype(object), errors="coerce").to_numpy(float) for own in (one, other)
    )
    if not (np.isnan(first).all() or np.isnan(second).all()):
        return bool((abs(first - second) > 1e-6 * abs(first)).any())
    return not np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])
