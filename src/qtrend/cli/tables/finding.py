"""From rows of text to a table: what stands above and below it is skipped, and reported."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from qtrend.cli import report
from qtrend.cli.tables.bottom import Bottom
from qtrend.cli.tables.cells import Row, is_blank
from qtrend.cli.tables.rows import TextRows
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

    def table(self, rows: TextRows, wanted: Wanted, separator: str | None) -> Table:
        """`rows` run from `line` to the end of the file."""
        last = self.top.settings.lines[1]
        end = bisect_right(rows.lines, last) if last else self._bottom(rows, wanted).find()
        below = [rows[index] for index in range(end, len(rows))]
        footer = _skipped(below, rows.lines[end:], "below the table")
        texts, lines = rows.columns(self.header, end)
        if not lines:
            raise _no_rows()
        named = zip(self.header, texts, strict=True)
        columns = [Column(name, text=text, lines=lines) for name, text in named]
        # A separator at the end of each line leaves a column with no name and no cells.
        while len(columns) > 1 and not (self.has_header and columns[-1].name.strip()):
            if not is_blank(columns[-1].cells):
                break
            columns.pop()
        empty = [f"{report.count(end - len(lines), 'empty row')} skipped"] * (end > len(lines))
        return Table(columns, self.top.settings, separator, self.notes + empty + footer)

    def _bottom(self, rows: TextRows, wanted: Wanted) -> Bottom:
        shape = self.top.shape
        x = [k for k in select(self.header, wanted.x) if k in shape.valued][:1]
        # Without a header, the settings that an instrument lists below the data may fill y too.
        y = select(self.header, wanted.y) if self.top.names else []
        return Bottom(rows, shape, x or [*shape.valued[:1], *y], bool(x))


def _no_rows() -> ValueError:
    return ValueError("the file has no rows of data")


def _skipped(rows: Sequence[Row], lines: Sequence[int], where: str) -> list[str]:
    filled = [k for k, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        return []
    first, last = lines[filled[0]], lines[filled[-1]]
    span = f"line {first}" if first == last else f"lines {first} to {last}"
    return [f"{span} {where} skipped ({' '.join(rows[filled[0]]).strip()[:40]!r})"]
