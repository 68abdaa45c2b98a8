"""From rows of text to a table: what stands above and below it is skipped, and reported."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from qtrend.cli import report
from qtrend.cli.tables.bottom import Bottom
from qtrend.cli.tables.cells import is_blank
from qtrend.cli.tables.shape import Row
from qtrend.cli.tables.table import Column, Table, select
from qtrend.cli.tables.top import Top


@dataclass(frozen=True)
class Wanted:
    """The columns that a command will use, as the user gave them."""

    y: Sequence[str]
    x: Sequence[str] = ()
    others: Sequence[str | None] = ()

    @property
    def specs(self) -> list[str]:
        return [*self.y, *self.x, *filter(None, self.others)]


@dataclass(frozen=True)
class Start:
    """What the top of a file tells of its table."""

    top: Top
    header: Row
    has_header: bool
    line: int
    """That of the first data row."""
    notes: list[str]

    @classmethod
    def of(cls, top: Top) -> "Start":
        at, first = top.find()
        if first >= len(top.rows):
            raise _no_rows()
        if at is None:
            header = [f"column_{k + 1}" for k in range(top.shape.width)]
            notes = ["no header", *_skipped(top.rows[:first], top.lines, "above the table")]
        else:
            header = top.header(at)
            notes = [f"header on line {top.lines[at]}"] * (top.lines[at] > 1)
            notes += _skipped(top.rows[at + 1 : first], top.lines[at + 1 :], "below the header")
        return cls(top, header, at is not None, top.lines[first], notes)

    def table(
        self, rows: list[Row], lines: Sequence[int], wanted: Wanted, separator: str | None
    ) -> Table:
        """`rows` run from `line` to the end of the file."""
        last = self.top.settings.lines[1]
        end = (
            self._bottom(rows, lines, wanted).find() if last is None else bisect_right(lines, last)
        )
        footer = _skipped(rows[end:], lines[end:], "below the table")
        body, lines = _regular(rows[:end], lines[:end], self.header)
        if not body:
            raise _no_rows()
        columns = [
            Column(name, text=list(map(itemgetter(k), body)), lines=lines)
            for k, name in enumerate(self.header)
        ]
        # A separator at the end of each line leaves a column with no name and no cells.
        while len(columns) > 1 and not (self.has_header and columns[-1].name.strip()):
            if not is_blank(columns[-1].cells):
                break
            columns.pop()
        empty = [f"{report.count(end - len(body), 'empty row')} skipped"] * (end > len(body))
        return Table(columns, self.top.settings, separator, self.notes + empty + footer)

    def _bottom(self, rows: list[Row], lines: Sequence[int], wanted: Wanted) -> Bottom:
        shape = self.top.shape
        x = [k for k in select(self.header, wanted.x) if k in shape.valued][:1]
        # Without a header, the settings that an instrument lists below the data may fill y too.
        y = select(self.header, wanted.y) if self.top.names else []
        return Bottom(rows, lines, shape, x or [*shape.valued[:1], *y], bool(x))


def _no_rows() -> ValueError:
    return ValueError("the file has no rows of data")


def _skipped(rows: Sequence[Row], lines: Sequence[int], where: str) -> list[str]:
    filled = [k for k, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        return []
    first, last = lines[filled[0]], lines[filled[-1]]
    span = f"line {first}" if first == last else f"lines {first} to {last}"
    return [f"{span} {where} skipped ({' '.join(rows[filled[0]]).strip()[:40]!r})"]


def _regular(rows: list[Row], lines: Sequence[int], header: Row) -> tuple[list[Row], Sequence[int]]:
    """Without the empty rows, and each as wide as the header."""
    width, empty = len(header), set()
    for index in [k for k, row in enumerate(rows) if len(row) != width or not row[0].strip()]:
        row = rows[index]
        # In a table of one column, a quoted empty cell is a missing value and not an empty row.
        if is_blank(row) and not (width == 1 and row == [""]):
            empty.add(index)
        elif is_blank(row[width:]) and is_blank(header[len(row) :]):
            rows[index] = (row + [""] * width)[:width]
        else:
            raise ValueError(
                f"line {lines[index]} has {len(row)} fields but the table has {width}; give every "
                "row all its cells and quote any cell that holds the separator, or say where the "
                f"data are, as in --lines ..{lines[index] - 1}"
            )
    if not empty:
        return rows, lines
    kept = [k for k in range(len(rows)) if k not in empty]
    return [rows[k] for k in kept], [lines[k] for k in kept]
