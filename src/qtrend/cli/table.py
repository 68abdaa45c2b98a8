"""Delimited text in and out. Cells stay the text they were, so the output repeats them exactly."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from qtrend.cli.output import whole_file

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 200
"""How many lines of titles and comments may stand above the header."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def complaint(self, row: int, problem: str) -> ValueError:
        return ValueError(
            f"line {self.lines[row]}: {self.cells[row]!r} in column {self.name!r} {problem}"
        )


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    """Each row's line in the file."""
    separator: str
    notes: list[str]
    """What was assumed about the file."""

    def column(self, name: str) -> Column:
        found = [i for i, each in enumerate(self.header) if each == name]
        found = found or [i for i, each in enumerate(self.header) if _plain(each) == _plain(name)]
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are called {name!r}; rename all but one")
        return Column(self.header[found[0]].strip(), self.columns[found[0]], self.lines)


def read_table(path: Path, names: Sequence[str], encoding: str) -> Table:
    """The table whose header holds `names`. The path ``-`` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        text = (gzip.decompress(data) if _is_gzip(path) else data).decode(encoding)
        lines = io.StringIO(text, newline="").readlines()
        skipped, separator = _find_header(lines[:_HEADER_WITHIN], names)
        return _split(lines, skipped, separator)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not CSV ({error}); look for a quote left open") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged ({error}); save or download it again") from None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _plain(name: str) -> str:
    return " ".join(name.strip('#" ').casefold().split())


def _reader(lines: Iterable[str], separator: str, strict: bool) -> "Reader":
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict)


def _is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[int, str]:
    """The line and separator that show every name; of several, those that suit the next rows."""
    wanted, best, nearest = {_plain(name) for name in names}, None, (-1, 0, [""])
    for separator in _SEPARATORS:
        rows = [next(_reader([line], separator, False), []) for line in lines]
        for number, row in enumerate(rows):
            found = wanted & {_plain(cell) for cell in row}
            below = [each for each in rows[number + 1 : number + 20] if not _is_blank(each)]
            agreeing = sum(len(each) == len(row) for each in below) / max(len(below), 1)
            if separator != " " and not _is_blank(row):
                nearest = max(nearest, (len(found), len(row), row), key=lambda each: each[:2])
            if found == wanted:
                score = (separator != " ", len(row) > 1, agreeing)
                best = (score, number, separator) if best is None or score > best[0] else best
    if best is not None:
        return best[1:]
    if nearest[0] < 0:
        raise ValueError("the file is empty; it needs a header line and rows")
    absent = next(n for n in names if _plain(n) not in map(_plain, nearest[2]) or n is names[-1])
    shown = ", ".join(repr(cell[:40]) for cell in nearest[2][:20])
    raise ValueError(f"there is no column {absent!r}; the header seems to be {shown}")


def _split(lines: list[str], skipped: int, separator: str) -> Table:
    reader = _reader(islice(lines, skipped, None), separator, True)
    header = next(reader)
    width, first = len(header), skipped + reader.line_num + 1
    cells: list[str] = []
    numbers, empty = [], 0
    for row in reader:
        # In a table of one column, a quoted empty cell is a missing value and not an empty row.
        if len(row) != width or not row[0] or row[0].isspace():
            if _is_blank(row) and not (width == 1 and row == [""]):
                first, empty = skipped + reader.line_num + 1, empty + 1
                continue
            if not _is_blank(row[width:]) or not _is_blank(header[len(row) :]):
                raise ValueError(
                    f"line {first} has {len(row)} fields but the header has {width}; "
                    f"give every row all its cells, and quote any cell that holds {separator!r}"
                )
            row = (row + [""] * width)[:width]
        cells += row
        numbers.append(first)
        first = skipped + reader.line_num + 1
    if not numbers:
        raise ValueError("the file has a header but no rows")
    notes = [f"separator {separator!r}"] * (separator != "," and width > 1)
    notes += [f"header on line {skipped + 1}"] * (skipped > 0)
    notes += [f"{empty} empty rows skipped"] * (empty > 0)
    return Table(header, [cells[k::width] for k in range(width)], numbers, separator, notes)


def write_table(path: Path | None, table: Table, added: dict[str, list[float]]) -> None:
    """The input rows with the `added` columns, as CSV; to standard output without a path."""
    with _destination(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([*table.header, *added])
        writer.writerows(zip(*table.columns, *added.values(), strict=True))


@contextmanager
def _destination(path: Path | None) -> Iterator[TextIO]:
    with whole_file(path) as file:
        sink = gzip.GzipFile(path.name, "wb", 6, file) if path and _is_gzip(path) else file
        with io.TextIOWrapper(sink, "utf-8", newline="") as stream:
            yield stream
