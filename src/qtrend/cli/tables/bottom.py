"""Where a table ends. A footer has no data row below it, and its first line is clearly no data."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from qtrend.cli.tables.cells import Row, is_blank, is_comment, is_missing, is_value
from qtrend.cli.tables.rows import TextRows
from qtrend.cli.tables.shape import Shape

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
_MOST_SUMMARIES = 5


@dataclass(frozen=True)
class Bottom:
    """`rows` run from the table's first to the end of the file."""

    rows: TextRows
    shape: Shape
    keys: Sequence[int]
    """The columns in which a number or a date marks a data row."""
    has_x: bool

    def find(self) -> int:
        """The index of the footer's first row, or the number of rows if there is no footer."""
        end = len(self.rows)
        last = next((k for k in reversed(range(end)) if self._is_data(self.rows[k])), end)
        for index in range(last + 1, end):
            if self._opens_footer(index):
                end = index
                break
            if self.shape.values(self.rows[index]):
                break
        if not self.has_x:  # With an x, a row that lacks one is refused anyway.
            self._refuse_summary(end)
        return end

    def _is_data(self, row: Row) -> bool:
        if is_blank(row) or self._is_summary(row):
            return False
        if not self.has_x:
            if self.shape.fits(row):  # As a spreadsheet pads it, a note looks like a label.
                return not (is_blank(row[1:]) and re.match(r"#\s|\w+: ", row[0]))
            if 0 not in self.shape.valued:
                return self.shape.spans(row) or self.shape.values(row) > 0
        keys = [row[k] for k in self.keys if k < len(row)]
        enough = 1 if any(is_missing(key, self.shape.na) for key in keys) else 2
        return any(map(is_value, keys)) or self.shape.values(row) >= enough

    def _is_summary(self, row: Row) -> bool:
        """A row such as "Total", unless that is a label like any other."""
        k, word = next(((k, cell) for k, cell in enumerate(row) if cell.strip()), (0, ""))
        is_word = _SUMMARY.fullmatch(word.strip()) is not None
        return is_word and self.rows.column(k, len(self.rows)).count(word) <= 1

    def _opens_footer(self, index: int) -> bool:
        row = self.rows[index]
        text = " ".join(row).strip()
        if all(is_missing(cell, self.shape.na) for cell in row):
            return False
        if self._is_summary(row) or is_comment(row):
            return True
        # A row cut short starts with a digit, and in a single column any word may be a bad value.
        stands_apart = is_blank(self.rows[index - 1])
        if self.shape.has_gap(row) and not (stands_apart or self.has_x):
            return False
        is_prose = self.shape.width > 1 and not re.match(r"[-+.]?\d", text)
        return not self.shape.values(row) and (stands_apart or is_prose)

    def _refuse_summary(self, end: int) -> None:
        """A last row that names itself in some other way, or not at all, may still be a total."""
        filled = (k for k in reversed(range(end)) if not is_blank(self.rows[k]))
        tail: list[int] = []
        for index in filled:
            if is_value(self.rows[index][0]) or len(tail) > _MOST_SUMMARIES:
                break
            tail.append(index)
        if not tail or self.shape.width < 2 or not self.shape.values(last := self.rows[tail[0]]):
            return
        named = 0 in self.shape.valued and not is_missing(last[0], self.shape.na)
        if named and len(tail) <= _MOST_SUMMARIES:
            line = self.rows.lines[tail[-1]]
        elif self._adds_up(tail[0]):
            line = self.rows.lines[tail[0]]
        else:
            return
        raise ValueError(
            f"line {line} may be a summary and not data; give --lines ..{line - 1} to leave it "
            f"out, or --lines ..{self.rows.lines[tail[0]]} to keep it"
        )

    def _adds_up(self, last: int) -> bool:
        *parts, total = [0.0, *map(_number, self.rows.column(self.shape.valued[-1], last + 1))]
        return sum(map(bool, parts)) > 5 and total != 0.0 and math.isclose(sum(parts), total)


def _number(cell: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
