"""Which rows of a table to label."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Seed
from pyquant.audit.allocation import Allocation, systematic_draw
from pyquant.audit.draw import CHANCE, CHOSEN
from pyquant.audit.labels import partial_labels
from pyquant.data.checks import as_seed, check_choice, check_count, check_number, generator, listing
from pyquant.data.spelling import as_names
from pyquant.data.tables import is_chunked
from pyquant.design.target import Target
from pyquant.errors import DataWarning, warn
from pyquant.io.sources import Names, Source
from pyquant.wording import option
from pyquant.workflow.audit import EvidenceColumns, audit_table
from pyquant.workflow.target import TargetColumns, TargetTable
from pyquant.workflow.training import TrainingColumns


def choose_rows(
    table: Any,
    n: int | None = None,
    *,
    width: float | None = None,
    scores: Names = None,
    by: Names = None,
    weights: str | None = None,
    label: str | None = None,
    estimand: str = "population",
    alpha: float = 0.05,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Draw the rows to label, for a budget or for a wanted width of the intervals.

    A row's chance is higher where the models doubt or disagree, where its weight is large, and
    where its group is small. Every row keeps a chance above zero. Fill in the labels of the chosen
    rows and pass the whole table to `estimate`, which reads the chances from it.

    Parameters
    ----------
    table : DataFrame or path
        All the rows. A file is read by `read_table`, without options.
    n : int
        How many rows to choose, beyond any that have a label already.
    width : float
        In place of `n`: how wide, from end to end, the widest interval is to be. Until some rows
        have labels the plan does not count on the models' help, so a pilot round saves labels.
    scores : column names
        Models' predicted labels or probabilities. Without them, no row is more doubtful.
    by : column names
        The groups that will be estimated.
    weights : column name
        Sampling weights, if the table is a survey.
    label : column name
        The column to fill in, which is added if it is not there. Any labels in it must come from a
        random draw or from an earlier call. They show where the models err, and stay chosen.
    estimand : "population" or "sample"
        That of the intervals, for `width`.
    alpha : float
        The intervals are at level 1 − alpha.
    random_state : int, Generator or None
        Seeds the draw.

    Returns
    -------
    DataFrame
        The table, with two more columns: `chosen`, and each row's `chance` of being so.

    References
    ----------
    Zrnic and Candès (2024), Active statistical inference, *ICML*.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyquant as pq
    >>> table = pd.DataFrame({"p": [0.01] * 900 + [0.5] * 100})
    >>> sheet = pq.choose_rows(table, 50, scores="p")
    >>> int(sheet.chosen.sum()), bool(sheet.chance.iloc[-1] > sheet.chance.iloc[0])
    (50, True)
    """
    columns = TargetColumns(by=by, weights=weights)
    plan: dict[str, Any] = {
        "width": width,
        "estimand": estimand,
        "alpha": alpha,
        "random_state": random_state,
    }
    return choose_in(TargetTable(table, "table", columns, False, False), n, scores, label, **plan)


def choose_in(
    table: TargetTable,
    n: int | None,
    scores: Names,
    label: str | None,
    *,
    width: float | None,
    estimand: str,
    alpha: float,
    random_state: Seed,
) -> pd.DataFrame:
    """`choose_rows`, for a table that may come with options for reading it."""
    check_choice("estimand", estimand, ("population", "sample"))
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    if (n is None) == (width is None):
        raise ValueError("Give either the number of rows to choose or a width, and not both.")
    if is_chunked(table.table):
        raise ValueError(
            "Rows are chosen from a table in memory. Load the columns of the models, the groups "
            "and an ID, and join the result back by that ID."
        )
    table = replace(table, expected=tuple(as_names(scores)))
    source, roles = table._whole
    known = np.zeros(len(source.frame), dtype=bool)
    if source.present(label):
        known = partial_labels(source.codes(label), len(known), "label").notna().to_numpy()
    taken = source.present([CHOSEN, CHANCE])
    if taken and not (len(taken) == 2 and known.any()):
        raise ValueError(
            f"{source.name} has a column {listing(taken)} already. To add to an earlier draw, name "
            f"its filled-in labels, as in {option('label', 'COLUMN')}. Otherwise rename or drop it."
        )
    if known.all():
        raise ValueError(f"Column {label!r} is filled in for every row, so none is left to choose.")
    reading = TrainingColumns(label=label or "", scores=scores, exclude=list(source.frame))
    evidence = EvidenceColumns.of(source, reading, [])
    if known.any():
        allocation = Allocation.from_pilot(audit_table(table, reading))
    else:
        target = Target.build(np.zeros(len(known)), **roles)
        allocation = Allocation.from_models(evidence.read(source), target)
    if width is None:
        chances = allocation.for_budget(check_count("n", n, 1, int((~known).sum())), known)
    else:
        width = check_number("width", width, 0, 1, strict=True)
        chances = allocation.for_width(width, alpha, estimand)
    groups, rng = allocation.target.codes, generator(as_seed(random_state), int(known.sum()))
    chosen = known | systematic_draw(allocation.further(chances, known), groups, rng)
    if few := int((np.bincount(groups, chosen) < np.minimum(np.bincount(groups), 2)).sum()):
        warn(f"{few:,} group(s) get under two labels, too few to stand alone.", DataWarning)
    amounts = [name for name in evidence.inputs.columns if name not in evidence.codes]
    sheet = _typed(source, [*amounts, *as_names(table.columns.weights)]).drop(columns=taken)
    sheet[CHOSEN], sheet[CHANCE] = chosen, chances
    if label is not None and not source.present(label):
        sheet[label] = None
    return sheet


def _typed(source: Source, amounts: list[Any]) -> pd.DataFrame:
    """A file's other cells stay as they were typed."""
    frame = source.frame.copy()
    for name in source.find(amounts) if source.is_file else ():
        frame[name] = source.values(name)
    return frame
