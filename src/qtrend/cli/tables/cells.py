"""What one cell looks like: a number, a date, a missing value or plain text."""

import re
from collections.abc import Sequence
from typing import Any

Row = list[str]

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "..", "...", ":", "?", "--"}
"""A lone dash is not among them, since accounts write it for zero."""

NUMBER = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([ {other}]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
"""For each decimal mark, the pattern of a `tidy` number."""

DECIMAL = {
    mark: re.compile(
        rf"[{mark}](?:(?=\d)(?!\d{{3}}(?![\deE]))|(?<=\d{{4}}.)|(?<=[{other}]\d{{3}}.)"
        rf"|(?<!\d.)(?=\d)|(?<=0.)(?<!\d0.))"
    )
    for mark, other in (".,", ",.")
}
"""For each mark, where it cannot be separating thousands."""

_TIDY = str.maketrans("−\uff0d\uff0e\uff0c\u00a0\u202f'\u2019", "--.,    ")
"""Other minus signs, full-width marks, and what stands between thousands."""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?[:.]\d\d[\d:.,]*( ?[ap]m)?( ?(z|utc|gmt|[a-z]{1,2}[sde]t))?( ?[-+][\d:]+)?"
_DAY = (
    rf"\d{{4}}[-/mqw]+\d\d?([-/]\d\d?)?|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{8}}(t\d{{4,6}}z?)?"
    rf"|(\d\d?[-/. ]*)?{_MONTH}[-/ ]*(\d\d?,? )?\d{{2,4}}"
)
_TIME = re.compile(rf"([a-z]{{3,9}}day,? |[a-z]{{3}},? )?({_DAY})(,?[ t]{_CLOCK})?|{_CLOCK}")
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
"""Most cells. Trying it first halves the time that a small file takes."""
_WITH_UNIT = re.compile(r"([-+−]?)([$€£¥₹]?) ?(.*\d)\s?([$€£%‰]|°?[^\W\d_]{0,4}(?:/[a-z]{1,3})?)")


def tidy(cell: str) -> str:
    return cell.strip().lower().translate(_TIDY)


def is_number(cell: str) -> bool:
    if _PLAIN.fullmatch(cell):
        return True
    cell = tidy(cell)
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as 1.5%, -$12.30 or 20 ms; else the cell and ""."""
    found = None if _PLAIN.fullmatch(cell) else _WITH_UNIT.fullmatch(cell.strip())
    if found is None or not is_number(found[1] + found[3]) or _TIME.fullmatch(tidy(cell)):
        return cell, ""
    return found[1] + found[3], found[2] + found[4]


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a date or a time."""
    if _PLAIN.fullmatch(cell):
        return True
    return is_number(split_unit(cell)[0]) or _TIME.fullmatch(tidy(cell)) is not None


def is_missing(cell: str, marks: Sequence[str]) -> bool:
    """`marks` are the user's own."""
    cell = cell.strip()
    return cell.lower() in MISSING or cell in marks or not cell.strip("*")


def is_comment(row: Sequence[str]) -> bool:
    """A spreadsheet's #DIV/0! or #### is a damaged cell, and opens no comment."""
    first = row[0].strip()
    return first.startswith("#") and not re.fullmatch(r"#[A-Z/0]+[!?]|####+", first)


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def as_text(value: Any) -> str:
    """A typed cell as a text file would hold it."""
    return "" if value is None or value != value else str(value)
