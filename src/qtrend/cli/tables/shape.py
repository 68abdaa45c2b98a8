"""The shape that the data rows of a file have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qtrend.cli.tables.cells import Row, is_blank, is_missing, is_value, split_unit

_DIGITS = str.maketrans("0123456789", "1" * 10)


@dataclass(frozen=True)
class Shape:
    """That of the commonest kind of row, where each number, date or "NaN" in a row is one vote."""

    width: int
    valued: Sequence[int]
    """The columns that hold numbers or dates."""
    example: Row
    na: Sequence[str]

    @classmethod
    def of(cls, rows: Sequence[Row], na: Sequence[str]) -> "Shape":
        votes: Counter[tuple[int, ...]] = Counter()
        valued: dict[tuple[int, ...], set[int]] = {}
        examples = {}
        # Rows that differ only in their digits are of one kind, so each such group is judged once.
        forms = ["\x1f".join(row).translate(_DIGITS) for row in rows]
        alike = dict(zip(forms, rows, strict=True))
        for form, count in Counter(forms).items():
            row = alike[form]
            values = {k for k, cell in enumerate(row) if is_value(cell)}
            gaps = {k for k, cell in enumerate(row) if k not in values and is_missing(cell, na)}
            kind = (len(row), *(k for k in range(len(row)) if k not in values and k not in gaps))
            votes[kind] += count * (len(values) + sum(bool(row[k].strip()) for k in gaps))
            valued.setdefault(kind, set()).update(values)
            examples[kind] = row
        if not any(valued.values()):
            return cls(0, [], [], na)
        kind = max(filter(valued.get, votes), key=lambda each: (votes[each], len(valued[each])))
        shape = cls(kind[0], sorted(valued[kind]), examples[kind], na)
        labels = shape._labels(rows)
        return replace(shape, valued=[k for k in shape.valued if k not in labels] or shape.valued)

    def _labels(self, rows: Sequence[Row]) -> list[int]:
        """The columns that are mostly words, and only looked valued by a label such as "7 up"."""
        labels = []
        for k in self.valued:
            if split_unit(self.example[k])[1]:
                data = (r for r in rows if self.spans(r) and (self.values(r) or self.has_gap(r)))
                cells = [row[k] for row in data if not is_missing(row[k], self.na)]
                labels += [k] * (2 * sum(map(is_value, cells)) < len(cells))
        return labels

    def has_gap(self, row: Row) -> bool:
        """Whether `row` is as wide as the data, and says with a mark that a value is missing."""
        cells = (row[k].strip() for k in self.valued)
        return self.spans(row) and any(cell and is_missing(cell, self.na) for cell in cells)

    def values(self, row: Row) -> int:
        """How many numbers and dates `row` has where the data have them."""
        return sum(is_value(row[k]) for k in self.valued if k < len(row))

    def words(self, row: Row) -> list[str]:
        """The text that `row` has where the data have none."""
        cells = (row[k] for k in self.valued if k < len(row))
        return [cell for cell in cells if not (is_value(cell) or is_missing(cell, self.na))]

    def fits(self, row: Row) -> bool:
        return self.spans(row) and not is_blank(row) and not self.words(row)

    def spans(self, row: Row) -> bool:
        """Whether `row` is as wide as the data, but for empty cells at the end of either."""
        least = max(self.valued, default=-1) + 1
        short = least <= len(row) and is_blank(self.example[len(row) :])
        return short and is_blank(row[self.width :])

    def aligned(self, header: Row) -> Row:
        """Without the stray ``#`` or doubled separator that makes some headers too wide."""
        names = [cell for cell in header if cell.strip() not in ("", "#")]
        return names if len(names) == self.width < len(header) else header
