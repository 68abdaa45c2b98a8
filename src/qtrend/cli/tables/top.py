"""Where a table starts: its header and its first row, below any titles and above any units."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, takewhile

from qtrend.cli.tables.cells import Row, is_blank, is_comment, is_missing, is_value
from qtrend.cli.tables.shape import Shape
from qtrend.cli.tables.table import Settings, locate, no_column

_TOP_ROWS, _TOP_CELLS = 1000, 20_000
"""How much of a file is searched for the start of its table."""
_MOST_UNIT_ROWS = 3
_ACROSS = ". If the series run across the columns, transpose the table first"
_UNIT = re.compile(r"(?!\W*\d(?!/))(.*[^\W\d_]|.*[%°‰$€£¥₹])")


@dataclass(frozen=True)
class Top:
    """The first rows of a file, split in one way. `specs` are the columns wanted, y first."""

    rows: list[Row]
    lines: Sequence[int]
    specs: Sequence[str]
    settings: Settings

    @cached_property
    def shape(self) -> Shape:
        first, last = self.settings.lines
        start = self._at(first or (self.settings.header or 0) + 1)
        return Shape.of(self.rows[start : last and self._at(last + 1)], self.settings.na)

    @cached_property
    def names(self) -> list[str]:
        """The specs that are not column numbers."""
        return [spec for spec in self.specs if locate([""] * self.shape.width, spec) is None]

    @cached_property
    def named_header(self) -> int | None:
        """The row given as the header, or else the one that holds `names`."""
        if self.settings.header is not None or not self.names:
            index = self._at(self.settings.header or 0)
            return index if self.settings.header and self._has_names(index) else None
        found = [index for index in range(len(self.rows)) if self._has_names(index)]
        # A header of numbers, such as years, looks like data, but no data stand above it.
        first = self._first_fit(0)
        found = [index for index in found if index <= first or not self._is_data(index)]
        found = [index for index in found if self.shape.spans(self.header(index))] or found
        if not found:
            return None
        return max(index for index in found if index < self._first_fit(found[0] + 1))

    @property
    def has_columns(self) -> bool:
        return self.named_header is not None if self.names else self.shape.width > 0

    @property
    def agrees(self) -> bool:
        """Whether the header, if any, is as wide as the data."""
        return self.named_header is None or self.shape.spans(self.header(self.named_header))

    def header(self, index: int) -> Row:
        return self.shape.aligned(self.rows[index])

    def find(self) -> tuple[int | None, int]:
        """The index of the header, if there is one, and that of the first data row."""
        header, given = self.named_header, self.settings.lines[0]
        start = None if given is None else self._at(given)
        if header is None:
            first = self._first_fit(0) if start is None else start
            if self.settings.header is None:
                header = self._header_above(first, trusted=start is not None)
            return header, first
        if start is None:
            self._refuse_across(header)
            return header, self._below_units(header + 1)
        return header, max(start, header + 1)

    def nearest_miss(self) -> tuple[tuple[int, ...], ValueError]:
        """The error for columns that are not there, and how near this splitting comes to them."""
        if all(map(is_blank, self.rows)):
            return (-1,), ValueError("the file is empty; it needs rows of data")
        if self.settings.header is not None:
            problem = f"--header {self.settings.header} gives no line that has all the columns"
            return (0,), ValueError(f"{problem}; correct it or leave it out")
        first = self._first_fit(0) if self.shape.width else 0
        for line, row in zip(self.lines, self.rows, strict=True):
            if error := self._across(row, line):
                return (len(self.specs), True, len(row)), error
        above = [self.header(index) for index in range(max(first, 1))]
        found, _, index = max(
            (
                sum(locate(row, name) is not None for name in self.names),
                index >= first - 2 and self._is_header(row),
                index,
            )
            for index, row in enumerate(above)
        )
        row = above[index]
        name = next((name for name in self.names if locate(row, name) is None), self.specs[0])
        if self.shape.width and not found and not (self._is_header(row) or self._hint(index)):
            row = [""] * self.shape.width
        return (found, any(row[1:]), self.shape.width), ValueError(
            f"{no_column(name, row)}{self._hint(index)}"
        )

    def _is_header(self, row: Row) -> bool:
        is_clear = not self.shape.values(row) or set(self.specs) <= set(row)
        return is_clear and self.shape.spans(row) and len(self.shape.words(row)) > 0

    def _at(self, line: int) -> int:
        return bisect_left(self.lines, line)

    def _has_names(self, index: int) -> bool:
        row = self.header(index) if index < len(self.rows) else []
        return not is_blank(row) and all(locate(row, name) for name in self.names)

    def _is_data(self, index: int) -> bool:
        return bool(self.shape.width) and self.shape.fits(self.rows[index])

    def _first_fit(self, start: int) -> int:
        """Where the first run of data rows with any value in it begins."""
        run = None
        for index, row in enumerate(self.rows[start:], start):
            if self._is_data(index):
                run = index if run is None else run
                if self.shape.values(row):
                    return run
            elif not is_blank(row):
                run = None
        return len(self.rows)

    def _below_units(self, start: int) -> int:
        filled = [index for index in range(start, len(self.rows)) if not is_blank(self.rows[index])]
        for index in filled[:_MOST_UNIT_ROWS]:
            if not self._is_units(index):
                break
            start = index + 1
        return start

    def _is_units(self, index: int) -> bool:
        """A word that comes again further down is a label, or a mark for a missing value."""
        row, shape = self.rows[index], self.shape
        cells = {(k, cell) for k, cell in enumerate(row) if not is_missing(cell, shape.na)}
        is_dashes = shape.width > 1 and re.fullmatch(r"[-=\[\]() ]+", "".join(row)) is not None
        return (
            not any(map(is_value, row))
            and (is_dashes or any(map(_UNIT.match, shape.words(row))))
            and all(cells.isdisjoint(enumerate(each)) for each in self.rows[index + 1 :])
        )

    def _header_above(self, first: int, trusted: bool) -> int | None:
        """For numbered columns. Unless `first` is `trusted`, any doubt about it is an error."""
        above = [index for index in range(first) if not is_blank(self.rows[index])][::-1]
        # Names, and maybe units.
        headers = list(takewhile(lambda index: self._is_header(self.header(index)), above[:2]))
        if headers:
            return max(headers, key=lambda index: (sum(map(bool, self.rows[index])), -index))
        if trusted:
            return None
        line = self.lines[first]
        if above and self._may_be_damaged(self.rows[above[0]]):
            odd = self.lines[above[0]]
            raise ValueError(
                f"line {odd} is unlike the rows below it; correct it, or give --header {odd} if "
                f"it is the header or --lines {line}.. to skip it{self._hint(above[0])}"
            )
        if self._hint(first) or set(self.specs) <= set(self.rows[first]):
            raise ValueError(
                f"line {line} could be data or a header of numbers; give --header 0 or "
                f"--header {line}{self._hint(first)}"
            )
        return None

    def _may_be_damaged(self, row: Row) -> bool:
        has_data = self.shape.spans(row) or is_value(row[0]) or row[0].strip()[:1].isdigit()
        return has_data and self.shape.values(row) > 0 and not is_comment(row)

    def _hint(self, index: int) -> str:
        """For numbers that seem to name columns: they count up, or rise where the data do not."""
        steps, below = (_steps(row) for row in [*self.rows[index : index + 2], []][:2])
        rises = len(steps) > 5 and min(steps) > 0.0 >= min(below, default=1.0)
        return _ACROSS if rises or set(steps) == {1.0} else ""

    def _refuse_across(self, header: int) -> None:
        if error := self._across(self.rows[header], self.lines[header]):
            raise error

    def _across(self, row: Row, line: int) -> ValueError | None:
        """The error for a y that names a row of numbers."""
        name = self.specs[0]
        found = locate(row, name) if name in self.names else None
        if found and found[0] not in self.shape.valued and self.shape.values(row) > 3:
            return ValueError(
                f"{name!r} labels the row on line {line}, so the series run across the columns; "
                "transpose the table, so that each series is a column"
            )
        return None


def first_rows(rows: Iterable[Row], settings: Settings) -> Iterator[Row]:
    """Fewer of them when they are wide. Lines that are skipped by request do not count."""
    rows, cells = iter(rows), 0
    yield from islice(rows, max(settings.header or 0, settings.lines[0] or 0) + 5)
    for row in islice(rows, _TOP_ROWS):
        yield row
        if (cells := cells + len(row)) > _TOP_CELLS:
            return


def absence(tops: Iterable[Top]) -> ValueError:
    """The error of whichever comes nearest to having the columns."""
    return max((top.nearest_miss() for top in tops), key=lambda each: each[0])[1]


def _steps(row: Row) -> list[float]:
    numbers = [float(cell) for cell in row if re.fullmatch(r"\d*\.?\d+", cell)]
    return [b - a for a, b in pairwise(numbers)]
