"""A table and its columns, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import orjson

from qtrend.cli.tables.cells import DECIMAL, as_text, is_number

_SAMPLE = 200


@dataclass(frozen=True)
class Settings:
    """The options that settle how a file is read."""

    sheet: str | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = None
    header: int | None = None
    lines: tuple[int | None, int | None] = (None, None)
    na: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None


@dataclass(eq=False)
class Column:
    name: str
    values: Any = None
    """Typed cells: a workbook's list, or an array of NumPy, pandas or Arrow. None for text."""
    text: Sequence[str] | None = None
    lines: Sequence[int] = ()
    """Each row's line in the file."""

    @cached_property
    def cells(self) -> Sequence[str]:
        """As text. That of a text file is kept exactly, so that the output can repeat it."""
        if self.text is not None:
            return self.text
        if self.is_floats and len(self.values):  # As exact as repr, and several times as fast.
            text = orjson.dumps(self.values.copy(), option=orjson.OPT_SERIALIZE_NUMPY)
            cells = text.decode()[1:-1].split(",")
            for row in np.flatnonzero(~np.isfinite(self.values)):
                cells[row] = as_text(self.values[row])
            return cells
        if hasattr(self.values, "freq"):  # pandas gives all its times one layout.
            return list(self.values.astype(str))
        return list(map(as_text, self.objects()))

    @property
    def sample(self) -> Sequence[str]:
        return self.part(slice(_SAMPLE)).cells

    @property
    def is_arrow(self) -> bool:
        return hasattr(self.values, "to_pylist")

    @property
    def is_floats(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.values.dtype == float

    def objects(self) -> list[Any]:
        """The typed cells as Python's own objects."""
        if isinstance(self.values, list):
            return self.values
        return list(self.values.to_pylist() if self.is_arrow else self.values.tolist())

    def keep_reading(self, values: Any) -> None:
        """Let an output that has types hold the numbers or times that this text was read as."""
        if self.values is None:
            self.values = values

    def part(self, rows: slice) -> "Column":
        if self.text is None:
            return Column(self.name, self.values[rows])
        return Column(self.name, text=self.text[rows])

    def take(self, rows: Sequence[int]) -> "Column":
        def some(cells: Any) -> Any:
            return cells and [cells[row] for row in rows]

        values = self.values.take(rows) if self.is_arrow else some(self.values)
        return Column(self.name, values, some(self.text), some(self.lines))

    def complaint(self, row: int, problem: str) -> ValueError:
        cell = self.cells[row][:80]
        return ValueError(f"line {self.lines[row]}: {cell!r} in column {self.name!r} {problem}")

    def absence(self, row: int) -> ValueError:
        return self.complaint(row, "is missing, which only y may be; fill it in or delete the row")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    settings: Settings
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    """What was assumed about the file."""
    schema: Any = None
    """That of a Parquet file."""

    def __len__(self) -> int:
        return len(self.columns[0].lines)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """Those that the first cells of the table show beyond doubt."""
        cells = (cell for column in self.columns[:_SAMPLE] for cell in column.sample)
        text = "\n".join(filter(is_number, cells))
        return {mark for mark, pattern in DECIMAL.items() if pattern.search(text)}

    def title(self, column: Column) -> str:
        return column.name.strip() or f"column_{self.columns.index(column) + 1}"

    def select(self, specs: Sequence[str]) -> list[Column]:
        header = [column.name for column in self.columns]
        return [self.columns[index] for index in select(header, specs)]

    def column(self, spec: str) -> Column:
        first, *others = self.select([spec])
        if others:
            raise ValueError(f"{spec!r} is {len(others) + 1} columns; give one")
        return first


def select(header: Sequence[str], specs: Sequence[str]) -> list[int]:
    """The distinct columns that `specs` stand for, in the order given."""
    chosen: list[int] = []
    for spec in specs:
        if (found := locate(header, spec)) is None:
            raise no_column(spec, header)
        if len(namesakes := _called(header, spec)) > 1:
            raise ValueError(
                f"{len(namesakes)} columns are called {spec!r}; "
                f"give the number of one: {' or '.join(str(k + 1) for k in namesakes[:9])}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def locate(header: Sequence[str], spec: str) -> list[int] | None:
    """A name; or else a number from 1, a list such as ``a,b`` or a range such as ``2..9``."""
    if found := _called(header, spec):
        return found
    if spec.strip().isdecimal():
        return [int(spec) - 1] if 1 <= int(spec) <= len(header) else None
    if "," in spec:
        parts = [locate(header, part) for part in spec.split(",")]
        return [index for part in parts for index in part or []] if all(parts) else None
    if ".." in spec:
        first, last = spec.split("..", 1)
        start = locate(header, first) if first else [0]
        end = locate(header, last) if last else [len(header) - 1]
        return (list(range(start[0], end[0] + 1)) or None) if start and end and header else None
    return None


def no_column(spec: str, header: Sequence[str]) -> ValueError:
    shown = ", ".join(repr(cell[:40]) for cell in header[:20]) + ", ..." * (len(header) > 20)
    seen = f"the header seems to be {shown}" if any(header) else "the file seems to have no header"
    return ValueError(
        f"there is no column {spec!r}; {seen}. Columns are numbered 1 to {len(header)}"
    )


def _called(header: Sequence[str], name: str) -> list[int]:
    if not (plain := _plain(name)) or name in header:
        return [k for k, each in enumerate(header) if name and each == name]
    return [k for k, each in enumerate(header) if _plain(each) == plain]


def _plain(name: str) -> str:
    return " ".join(normalize("NFKC", name).strip('#" \t\r\n').casefold().split())
