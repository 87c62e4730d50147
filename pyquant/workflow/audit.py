"""One table, whose label column is filled in for a drawn few: from its columns to an audit."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Table
from pyquant.audit.build import EXCERPT, Setup, build_audit
from pyquant.audit.chunks import audit_chunks
from pyquant.audit.draw import CHANCE, CHOSEN, DRAWN
from pyquant.audit.estimator import Audit
from pyquant.audit.labels import class_positions
from pyquant.audit.patterns import as_codes
from pyquant.audit.result import AuditResult
from pyquant.audit.selection import chance_of_equal_counts, equal_counts
from pyquant.data.checks import as_seed, check_choice
from pyquant.data.inputs import Inputs, holds_text
from pyquant.data.notation import read_numbers
from pyquant.data.options import FileOptions
from pyquant.data.record_columns import without_record_columns
from pyquant.data.spelling import as_names
from pyquant.data.tables import is_chunked
from pyquant.design.target import Target
from pyquant.errors import keep_warnings, warn
from pyquant.io.sources import Source, check_names
from pyquant.results.result import Result
from pyquant.wording import option
from pyquant.workflow.target import TargetTable
from pyquant.workflow.training import TrainingColumns, read_features

MANY_ROWS = 200_000  # from here on, a table in memory is summed as chunks are, which is quicker
MANY_CODES = 100
MODEST_BYTES = 150_000_000


@dataclass(frozen=True)
class EvidenceColumns:
    """The columns from which classes are predicted. Those in `codes` hold predicted labels."""

    inputs: Inputs
    scores: bool
    codes: tuple[Any, ...] = ()

    @classmethod
    def of(cls, head: Source, columns: TrainingColumns, taken: list[Any]) -> "EvidenceColumns":
        """By default, every column that has no other role and does not describe the record."""
        given = [r for r in ("features", "text", "scores") if getattr(columns, r) is not None]
        if len(given) > 1:
            raise ValueError(
                f"Give only one of {' and '.join(given)}: each names all that is read."
            )
        for role in given:
            check_names(role, getattr(columns, role), several=role != "text")
            if set(head.present(columns.label)) & set(head.find(getattr(columns, role))):
                raise ValueError(f"The label {columns.label!r} cannot also be among the {role}.")
        if columns.text is not None:
            head.free_text(columns.text)
            return cls(Inputs((columns.text,), (columns.text,), single=True), False)
        if columns.scores is not None:
            names, declared = as_names(columns.scores), head.find(columns.categorical)
            codes = [n for n in names if head.find(n)[0] in declared or not _holds_amounts(head, n)]
            return cls(Inputs(tuple(names)), True, tuple(codes))
        taken = head.present([columns.label, CHOSEN, CHANCE, *taken])
        if columns.features is None and set(head.frame) <= {*taken, *head.find(columns.exclude)}:
            return cls(Inputs(()), True)
        some = replace(head, frame=head.frame.iloc[:: len(head.frame) // EXCERPT + 1])
        X = read_features(some, columns, taken)
        if columns.features is None:
            nothing = pd.Series(np.zeros(len(X)))
            X = without_record_columns(X, nothing, True, head.find(columns.categorical))
        inputs = Inputs.of(X)
        assert inputs is not None
        return cls(inputs, False)

    def read(self, source: Source) -> Table:
        if not self.scores:
            return source.select(self.inputs)
        columns = {
            name: as_codes(source.codes(name)) if name in self.codes else source.values(name)
            for name in self.inputs.columns
        }
        return pd.DataFrame(columns, source.frame.index, copy=False)


def _holds_amounts(head: Source, name: Any) -> bool:
    column = head.frame[head.find(name)[0]]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if not holds_text(column):
        return column.dtype.kind == "f"
    texts = [str(text).strip() for text in column.iloc[:5000].dropna().unique()[:300]]
    numbers = read_numbers(texts, head.options.decimal or ".")
    numbers = numbers[~np.isnan(numbers)]
    amounts = (numbers % 1 > 0).any() or len(numbers) > MANY_CODES
    return bool(amounts and len(numbers) > len(texts) / 2)


def audit_table(table: TargetTable, columns: TrainingColumns, random_state: Any = 0) -> Audit:
    """Read a table, learn from its labelled rows, and predict every row.

    Parameters
    ----------
    table : TargetTable
        With the columns of its survey design, its groups, and the draw of its labels. Unless
        `stream` is False, rows of a large table that are alike are summed into one.
    columns : TrainingColumns
        The label, and the scores, text or features.
    random_state : int, Generator or None
        Seeds the folds.

    Returns
    -------
    Audit
    """
    for role, value in vars(columns).items():
        if value is not None and (role == "groups" or role.startswith("train_")):
            raise ValueError(
                f"{option(role, value)} describes a training table, and there is none."
            )
    if table.columns.labels not in (None, columns.label):
        raise ValueError("With one table, its labels are in the column that label names.")
    roles = replace(table.columns, labels=columns.label)
    summed, stream = table.stream is None, table.stream
    if summed and _is_modest(table.table):
        stream = False
    table = replace(table, columns=roles, expected=tuple(columns.names()), stream=stream)
    chunks = table.table if is_chunked(table.table) else None
    if chunks is not None:
        chunks, first = _with_first(chunks)
        table = replace(table, table=first, stream=None)
        if table.design is not None:
            raise ValueError("A survey design needs the whole table in memory, not in chunks.")
    evidence = EvidenceColumns.of(table.head, columns, table.role_names())
    label, seed = columns.label, as_seed(random_state)
    declared = table.head.find(label)[0] in table.head.find(columns.categorical)
    setup = Setup(evidence.scores, None, f"Column {label!r}", seed, label, declared)
    if chunks is not None:
        reader = partial(_read_frame, replace(table, table=None), evidence)
        return audit_chunks(chunks, {}, reader, setup)
    if table._in_pieces:
        return audit_chunks(table._pieces(evidence.read), {}, _read_piece, setup)
    source, given = table._whole
    X, given = evidence.read(source), dict(given)
    plain = given.get("design") is None
    if len(X) >= MANY_ROWS and summed and plain:
        return audit_chunks(X, given, lambda X, given: (X, source.frame, given), setup)
    drawn = {role: given.pop(role, None) for role in DRAWN}
    labels = given.pop("labels")
    return build_audit(
        X,
        labels,
        Target.build(X if evidence.inputs.columns else np.zeros(len(X)), **given),
        setup,
        source.frame,
        **drawn,
    )


def _is_modest(table: Any) -> bool:
    """Whether it is an uncompressed text file that is best read whole, which is twice as quick."""
    if not isinstance(table, str | os.PathLike):
        return False
    file = Path(table).expanduser()
    plain = file.suffix.lower() in (".csv", ".tsv", ".txt")
    return plain and file.is_file() and file.stat().st_size < MODEST_BYTES


def estimate_audit(
    table: TargetTable,
    columns: TrainingColumns,
    method: Any,
    options: dict[str, Any],
    inference: dict[str, Any],
    report: Callable[[Audit, AuditResult], Result] | None = None,
) -> Result:
    """`estimate`, for one table. `report` may revise the result, as pooling does."""
    check_choice("estimand", inference["estimand"], ("population", "sample"))
    others = {"method": method, **options, **inference}
    for name in others.keys() - {"estimand", "random_state"}:
        if name in {field.name for field in fields(FileOptions)}:
            raise ValueError(f"{name} says how a file is read. Pass {option(name, others[name])}.")
        if others[name] is not None:
            raise ValueError(
                f"{option(name, others[name])} applies only with a separate training table. With "
                "one table, the labels correct the model whatever its errors."
            )
    with keep_warnings() as raised:
        audit = audit_table(table, columns, options.get("random_state", 0))
        result = AuditResult.of(audit, inference["estimand"], sized=table.design is not None)
        final = result if report is None else report(audit, result)
    return replace(final, warnings=tuple(raised))


def refuse_quota(
    X: Table, fitting: dict[str, Any], columns: TrainingColumns, target: Source | None
) -> None:
    """Training rows drawn by their predicted class misstate the error rates of each true class."""
    if (
        columns.scores is None
        or X.shape[1] > 1
        or fitting.keys() & {"sample_weight", "freq_weights"}
    ):
        return
    name, by_class = X.columns[0], columns.train_strata == columns.label
    drawn = X[name].value_counts()
    if by_class or not equal_counts(drawn.to_numpy()):
        return
    if equal_counts(fitting["y"].value_counts().to_numpy()):  # they were drawn by true class
        return
    if target is not None and target.present(name):
        among = target.codes(name).value_counts()
        places = class_positions(among.index, drawn.index)
        if chance_of_equal_counts(drawn.to_numpy(), np.append(among, 0)[places]) > 0.01:
            return  # the target's are equal too, so it does no harm
    raise ValueError(
        f"The training rows hold exactly {drawn.max():,} of each class in "
        f"{name!r}, so they seem to have been drawn by what the model predicts, which label shift "
        "does not allow. If they are rows of the target, fill their labels into that one table and "
        f"pass {option('label_strata', name)}. If not, give their weights as "
        f"{option('train_weights', 'COLUMN')}. If the counts are equal by chance, pass "
        f"{option('train_strata', columns.label)}."
    )


def _with_first(chunks: Any) -> tuple[Any, Any]:
    """The chunks, still whole, and the first rows."""
    if not isinstance(chunks, Iterator):
        if not hasattr(chunks, "columns"):
            raise ValueError("A Dask table must be a data frame here, so that columns have names.")
        parts = (chunks.partitions[n].compute() for n in range(chunks.npartitions))
        return chunks, next((part for part in parts if len(part)), pd.DataFrame())
    first = next((chunk for chunk in chunks if len(chunk)), pd.DataFrame())
    first = first.to_pandas() if type(first).__module__.startswith("pyarrow") else first
    return (chunk for part in ([first], chunks) for chunk in part), first


def _read_frame(
    table: TargetTable, evidence: EvidenceColumns, chunk: Any, _: Any
) -> tuple[Table, Table, dict[str, Any]]:
    source, given = table._with_roles(replace(Source.of(chunk, table.name), is_piece=True))
    X = evidence.read(source)
    return X, X, given


def _read_piece(piece: Any, _: Any) -> tuple[Table, Table, dict[str, Any]]:
    for warning in piece.warnings:
        warn(str(warning), type(warning))
    return piece.rows, piece.rows, piece.columns
