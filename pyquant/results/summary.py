"""A report as text, HTML or LaTeX, in each of which users' labels stay text."""

import html
import re
import textwrap
import unicodedata
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import pandas as pd

WIDTH = 88
GAP = "   "
SIDES = {"l": "left", "r": "right"}
SYMBOLS = {"−": "-", "×": r"\times", "±": r"\pm", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx"}
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "[": "{[}",  # after \\, these two would be read as its options
        "*": "{*}",
    }
    # pdfLaTeX stops at these, which are common in the names of age bands and of variants.
    | {symbol: rf"\ensuremath{{{command}}}" for symbol, command in SYMBOLS.items()}
    | {
        letter: rf"\ensuremath{{\{unicodedata.name(letter).split()[-1].lower()}}}".replace(
            "lamda", "lambda"
        )
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
LIGATURE = re.compile(r"([-',])(?=\1)")
NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # or a notebook typesets what lies between two $


def _visible(text: object) -> str:
    """On one line, with control characters spelt out rather than obeyed."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Zl", "Zp", "Cs") else c
        for c in str(text)
    )


def _columns_taken(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) in ("Mn", "Me", "Cf") for c in text)


def _latex(text: str) -> str:
    return LIGATURE.sub(r"\1{}", text.translate(LATEX_ESCAPES))


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A title, a table of text whose first `n_labels` columns are labels, and notes."""

    title: str
    table: pd.DataFrame
    n_labels: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    @property
    def tables(self) -> list[Any]:
        """The estimates as a statsmodels `SimpleTable`, as its own summaries have them."""
        return [self._table(self._rows())]

    def _alignments(self) -> str:
        return "l" * self.n_labels + "r" * (self.table.shape[1] - self.n_labels)

    def _table(self, rows: list[list[str]]) -> Any:
        """statsmodels escapes little, so the cells come escaped."""
        from statsmodels.iolib.table import SimpleTable

        return SimpleTable(rows[1:], rows[0], data_aligns=self._alignments())

    def _rows(self) -> list[list[str]]:
        """The header first."""
        return [list(map(_visible, row)) for row in (self.table.columns, *self.table.to_numpy())]

    def _prose(self) -> list[str]:
        """The title, then the notes."""
        return [_visible(" ".join(text.split())) for text in (self.title, *self.notes)]

    def as_text(self) -> str:
        rows, (title, *notes) = self._rows(), self._prose()
        widths = [max(map(_columns_taken, column)) for column in zip(*rows, strict=True)]

        def padded(column: int, cell: str) -> str:
            space = " " * (widths[column] - _columns_taken(cell))
            return cell + space if column < self.n_labels else space + cell

        header, *body = (GAP.join(starmap(padded, enumerate(row))).rstrip() for row in rows)
        width = sum(widths) + len(GAP) * (len(widths) - 1)
        notes = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in notes]
        return "\n".join([title, "=" * width, header, "-" * width, *body, "-" * width, *notes])

    def as_html(self) -> str:
        table = self._table([list(map(html.escape, row)) for row in self._rows()])
        cells = [f'<td style="text-align: {SIDES[side]}">%s</td>' for side in self._alignments()]
        title, *notes = map(html.escape, self._prose())
        return "\n".join(
            [
                f'<div class="{NO_FORMULAS}"><strong>{title}</strong>',
                table.as_html(colwidths=0, data_fmts=cells),
                *(f"<p>{note}</p>" for note in notes),
                "</div>",
            ]
        )

    def as_latex(self) -> str:
        """A `tabular` between paragraphs. It needs no package."""
        table = self._table([list(map(_latex, row)) for row in self._rows()])
        for column, cell in enumerate(table[0]):  # aligned otherwise, it gets a tabular of its own
            cell.datatype = column
        rules = dict.fromkeys(("table_dec_above", "table_dec_below", "header_dec_below"), r"\hline")
        tabular = table.as_latex_tabular(
            center=False, colwidths=0, replacements={}, row_post=r" \\", **rules
        )
        title, *notes = map(_latex, self._prose())
        return "\n\n".join([title, tabular, *notes])
