"""How a file was saved."""

import codecs
from dataclasses import dataclass

from pyquant.data.checks import check_choice, check_count


@dataclass(frozen=True)
class FileOptions:
    """The keywords of `read_table`, which describes them."""

    sep: str | None = None
    quote: str = '"'
    encoding: str | None = None
    sheet: str | None = None
    skip: int | None = None
    skip_after_header: int = 0
    skip_footer: int | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in f"\r\n{self.quote}"):
            raise ValueError(f"sep must be one character, such as ';' or a tab, not {self.sep!r}.")
        check_choice("quote", self.quote, ('"', "'", ""))
        check_choice("decimal", self.decimal, (None, ".", ","))
        marks = [mark for mark in (None, ",", ".", " ", "'") if not mark or mark != self.decimal]
        check_choice(f"With decimal={self.decimal!r}, thousands", self.thousands, marks)
        if self.decimal is None and self.thousands in (",", "."):
            object.__setattr__(self, "decimal", "." if self.thousands == "," else ",")
        for name in ("skip", "skip_after_header", "skip_footer"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check_count(name, getattr(self, name), 0))
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"{self.encoding!r} is no encoding. Common ones are 'cp1252' and 'utf-16'."
            ) from None
