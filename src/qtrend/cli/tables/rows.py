"""Rows of text in one flat list. A list for each would take longer than reading them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from qtrend.cli.tables.cells import Row, is_blank


class TextRows:
    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: Sequence[int] = ()
        """Where each row starts in its file."""
        self._cells: list[str] = []
        self._odd: dict[int, Row] = {}

    def extend(self, rows: Iterable[Row]) -> None:
        cells, width, padding = self._cells, self.width, [""] * self.width
        for row in rows:
            if len(row) != width:
                self._odd[len(self)], row = row, (row + padding)[:width]
            cells += row

    def __len__(self) -> int:
        return len(self._cells) // self.width

    def __getitem__(self, index: int) -> Row:
        return self._odd.get(index, self._cells[index * self.width : (index + 1) * self.width])

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def column(self, number: int, end: int) -> list[str]:
        return self._cells[number : end * self.width : self.width]

    def columns(self, header: Row, end: int) -> tuple[list[list[str]], Sequence[int]]:
        """Those of the rows before `end` that are not empty, and the lines of those rows."""
        for index, row in self._odd.items():
            fits = is_blank(row[self.width :]) and is_blank(header[len(row) :])
            if index < end and not fits and not is_blank(row):
                raise ValueError(
                    f"line {self.lines[index]} has {len(row)} fields but the table has "
                    f"{self.width}; give every row all its cells and quote any cell that holds the "
                    f"separator, or say where the data are, as in --lines ..{self.lines[index] - 1}"
                )
        columns, lines = [self.column(k, end) for k in range(self.width)], self.lines[:end]
        if all(map(str.strip, columns[0])):
            return columns, lines
        # In a table of one column, a quoted empty cell is a missing value and not an empty row.
        kept = [
            bool(cell.strip()) or not is_blank(self[k]) or (self.width == 1 and self[k] == [""])
            for k, cell in enumerate(columns[0])
        ]
        return [list(compress(each, kept)) for each in columns], list(compress(lines, kept))
