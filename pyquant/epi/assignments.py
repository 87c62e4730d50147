"""The files that InterVA, InSilicoVA and SmartVA write."""

import os
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import check_choice, listing
from pyquant.data.spelling import fold, fold_name
from pyquant.epi.cells import as_text, read_cells
from pyquant.epi.codings import CHOICE

ID_COLUMNS = ("id", "idall", "sid", "caseid")
TOP_CAUSE_COLUMNS = ("cause34", "cause1", "cause")
RANKS = (1, 2, 3)


def read_assignments(
    source: Any, *, name: str | None = None, probabilities: bool = False, **file_options: Any
) -> pd.DataFrame:
    """The causes that another tool assigned, from the file that it wrote.

    The columns show which tool that was.

    ============  =======================================================  ==================
    Tool          File                                                     Its columns
    ============  =======================================================  ==================
    InterVA 4, 5  The CSV of results, classic or extended                  ID, CAUSE1, LIK1
    InSilicoVA    `summary(fit, file=)`, or `write.csv(fit$indiv.prob)`    One for each cause
    SmartVA       `individual-cause-of-death.csv`, or `*-predictions.csv`  sid, cause34
    Any           `write.csv(getTopCOD(fit))`                              ID, cause1
    ============  =======================================================  ==================

    Parameters
    ----------
    source : path or frame
        What the tool wrote.
    name : str
        What to call the tool. By default "interva", "insilicova", "smartva" or "assigned".
    probabilities : bool
        Give probabilities in place of the top cause. InterVA's are the likelihoods of its three
        causes, and the rest is undetermined. Published error rates are those of top causes.
    **file_options
        Those of `read_table`, such as `sep` and `encoding`.

    Returns
    -------
    DataFrame
        `id`, and either a column `name` or a column such as `name=Stroke` for each cause. Pass it
        to `correct_causes` as `assigned`.

    References
    ----------
    Li, Thomas, Choi, McCormick and Clark (2023). The openVA toolkit for verbal autopsies. The R
    Journal 14(4), 316-334.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyquant as pq
    >>> written = pd.DataFrame({"ID": ["d1", "d2"], "CAUSE1": ["Stroke", " "], "LIK1": [80, " "]})
    >>> pq.epi.read_assignments(written)["interva"].tolist()
    ['Stroke', 'Undetermined']
    """
    check_choice("probabilities", probabilities, (True, False))
    table = read_cells(source, file_options, row_names=True)
    columns = {fold_name(column): column for column in table.columns}
    ids = next((columns[own] for own in ID_COLUMNS if own in columns), None)
    top = next((columns[own] for own in TOP_CAUSE_COLUMNS if own in columns), None)
    where = source if isinstance(source, str | os.PathLike) else "The table"
    if ids is None:
        raise ValueError(
            f"{where} has no column of IDs ('ID' or 'sid') among {listing(table.columns)}. It must "
            "have a row for each death, and not the fractions."
        )
    if (unnamed := as_text(table[ids]).isna()).any():
        raise ValueError(f"{where} has no ID in row {unnamed.argmax() + 1}. Is that row a death?")
    chances = None
    if top is None:
        tool, chances = "insilicova", _as_probabilities(table.drop(columns=ids), where)
        causes = chances.idxmax(axis=1).where(chances.max(axis=1) > 0)
    else:
        tool = "interva" if "lik1" in columns else "smartva" if "sid" in columns else "assigned"
        causes = _named(table[top])
        if probabilities and tool == "interva":
            chances = _likelihoods(table.rename(columns=fold_name), where)
    if not probabilities:
        return pd.DataFrame(
            {"id": as_text(table[ids]), name or tool: causes.fillna("Undetermined")}
        )
    if chances is None:
        raise ValueError(f"{where} has only top causes. Leave out probabilities=True.")
    return pd.concat(
        [as_text(table[ids]).rename("id"), chances.add_prefix(f"{name or tool}{CHOICE}")], axis=1
    )


def _named(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text.mask(text.map(fold) == "na")


def _as_probabilities(table: pd.DataFrame, where: Any) -> pd.DataFrame:
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    odd = numbers.isna().all() | (numbers < 0).any() | (numbers > 1 + 1e-6).any()
    if odd.any() or table.shape[1] < 2:
        raise ValueError(
            f"{where} is no file of InterVA, InSilicoVA or SmartVA: it has no column of causes, "
            f"and {listing(table.columns[odd | (table.shape[1] < 2)])} are no probabilities."
        )
    return numbers.fillna(0)


def _likelihoods(table: pd.DataFrame, where: Any) -> pd.DataFrame:
    """InterVA's percentages, for up to three causes of each death."""
    ranks = [rank for rank in RANKS if {f"cause{rank}", f"lik{rank}"} <= set(table.columns)]
    names = pd.concat([_named(table[f"cause{rank}"]) for rank in ranks]).rename("cause")
    cells = pd.concat([table[f"lik{rank}"] for rank in ranks])
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float) / 100
    listed = names.notna().to_numpy()
    if (odd := listed & ~((values >= 0) & (values <= 1))).any():
        raise ValueError(f"{where} has the likelihood {listing(cells[odd], 3)}: no percentage.")
    codes, causes = pd.factorize(names[listed], sort=True)
    chances = np.zeros((len(table), len(causes)))
    np.add.at(chances, (names.index[listed], codes), values[listed])
    return pd.DataFrame(chances, columns=causes)
