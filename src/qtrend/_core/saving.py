"""Saved models: JSON with a format version. docs/saved-models.md is the contract."""

import json
import math
import os
import reprlib
import zlib
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import orjson

from qtrend._core.arrays import Floats
from qtrend._core.fit import Fit
from qtrend._core.output import replacing
from qtrend._core.problem import Solution

FilePath = str | os.PathLike[str]
Fields = dict[str, Any]

FORMAT, VERSION = "qtrend model", 1
MOST_BYTES = 100 * 10**6
"""Room for over a million knots. Parsing takes many times a file's size in memory."""
_ENDLESS = {"inf": math.inf, "-inf": -math.inf}
_DEEPEST_LABEL = 4


def save(path: FilePath, kind: str, fields: Mapping[str, Any]) -> None:
    """`fields` hold text, numbers, flags, None, NumPy arrays, and lists and dicts of those."""
    document = _plain({"format": FORMAT, "version": VERSION, "kind": kind, **fields})
    try:
        text = orjson.dumps(
            document | {"checksum": _checksum(document)}, option=orjson.OPT_APPEND_NEWLINE
        )
    except TypeError as error:
        raise ValueError(f"a name or label cannot be saved ({error}); rename it") from None
    if len(text) > MOST_BYTES:
        raise ValueError(f"the model takes over {MOST_BYTES // 10**6} MB; fit with a larger lam")
    with replacing(Path(path)) as file:
        file.write(text)


def read(path: FilePath) -> "Record":
    """The whole file, once it is known to be an intact model in a version that we can read."""
    name = os.fspath(path)
    with open(name, "rb") as file:
        text = file.read(MOST_BYTES + 1)
    if len(text) > MOST_BYTES:
        raise ValueError(f"{name} is over {MOST_BYTES // 10**6} MB, so it is no saved model")
    remedy = "give a file written by save() or --save"
    try:
        document = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise ValueError(f"{name} is damaged or not a saved model ({error}); {remedy}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not a saved model; {remedy}")
    record = Record(document, name)
    if (version := record.integer("version", 1)) > VERSION:
        raise ValueError(
            f"{name} is in format {version}, and this qtrend reads up to {VERSION}; upgrade qtrend"
        )
    if "checksum" in document and not _is_intact(document):
        raise ValueError(
            f"{name} is damaged: it has changed since it was saved; save the model again, "
            "or if you edited it on purpose, delete its 'checksum'"
        )
    return record


class Record:
    """An object in a saved file. Each reader checks its field, and says where a fault lies."""

    def __init__(self, fields: Fields, file: str, place: str = "") -> None:
        self._fields, self.file, self._place = fields, file, place

    def has(self, key: str) -> bool:
        """Whether the field is there and not null."""
        return self._fields.get(key) is not None

    def refuse(self, key: str, wanted: str) -> NoReturn:
        found = reprlib.repr(self._fields[key]) if key in self._fields else "missing"
        raise ValueError(
            f"{self.file} is damaged: {self._place}{key} is {found}, but must be {wanted}; "
            "save the model again"
        )

    def require(self, key: str, holds: Any, wanted: str) -> None:
        if not holds:
            self.refuse(key, wanted)

    def flag(self, key: str) -> bool:
        return bool(self._of_type(key, bool, "true or false"))

    def text(self, key: str, choices: Collection[str] | None = None) -> str:
        text: str = self._of_type(key, str, "text")
        if choices is not None and text not in choices:
            self.refuse(key, " or ".join(map(repr, choices)))
        return text

    def parsed(self, key: str, parse: Callable[[str], Any], wanted: str) -> Any:
        text = self.text(key)
        try:
            return parse(text)
        except (ValueError, OverflowError, LookupError, OSError):
            self.refuse(key, wanted)

    def integer(self, key: str, low: int = 0, high: int = 2**63 - 1) -> int:
        value: int = self._of_type(key, int, "a whole number")
        self.require(key, low <= value <= high, f"from {low} to {high}")
        return value

    def number(self, key: str, low: float = -math.inf, *, endless: bool = False) -> float:
        """With `endless`, it may be infinite."""
        value: Any = self._fields.get(key)
        if endless and isinstance(value, str):
            value = _ENDLESS.get(value)
        self.require(key, type(value) in (int, float), "a number")
        self.require(key, value >= low, f"at least {low:g}")
        return float(value)

    def floats(self, key: str, *shape: int | None) -> Floats:
        """Finite numbers in nested lists. A length of None is free; the default is one list."""
        shape = shape or (None,)
        wanted = f"numbers of shape ({', '.join('n' if n is None else str(n) for n in shape)})"
        cells, found = [self._fields.get(key)], []
        for length in shape:
            lists: list[Any] = cells
            self.require(key, set(map(type, lists)) <= {list}, wanted)
            lengths = set(map(len, lists)) or {length or 0}
            self.require(key, len(lengths) == 1 and length in (None, *lengths), wanted)
            cells = list(chain.from_iterable(lists))
            found.append(lengths.pop())
        self.require(key, set(map(type, cells)) <= {int, float}, wanted)
        return np.array(cells, np.float64).reshape(found)

    def rising(self, key: str) -> Floats:
        values = self.floats(key)
        self.require(key, len(values) and (values[1:] > values[:-1]).all(), "rising numbers")
        return values

    def indices(self, key: str, count: int) -> Any:
        """Distinct whole numbers from 0 to count - 1."""
        values = self._of_type(key, list, "a list")
        is_valid = all(type(each) is int and 0 <= each < count for each in values)
        self.require(key, is_valid and len(set(values)) == len(values), f"distinct, below {count}")
        return np.array(values, np.int64)

    def label(self, key: str) -> Any:
        """A name that `label_field` wrote, or None."""
        return self._label(key, self._fields.get(key), _DEEPEST_LABEL)

    def labels(self, key: str) -> list[Any]:
        self._of_type(key, list, "a list")
        return list(self.label(key))

    def record(self, key: str) -> "Record":
        return Record(self._of_type(key, dict, "an object"), self.file, f"{self._place}{key}.")

    def records(self, key: str, least: int = 1, most: float = math.inf) -> list["Record"]:
        items = self._of_type(key, list, "a list of objects")
        self.require(key, all(type(each) is dict for each in items), "a list of objects")
        self.require(key, least <= len(items) <= most, f"of a length from {least} to {most}")
        return [
            Record(each, self.file, f"{self._place}{key}[{k}].") for k, each in enumerate(items)
        ]

    def _of_type(self, key: str, kind: type, wanted: str) -> Any:
        self.require(key, type(self._fields.get(key)) is kind, wanted)
        return self._fields[key]

    def _label(self, key: str, value: Any, depth: int) -> Any:
        self.require(key, depth and not isinstance(value, dict), "text, numbers or a list of them")
        is_list = isinstance(value, list)
        return tuple(self._label(key, each, depth - 1) for each in value) if is_list else value


def label_field(label: Any) -> Any:
    """The name of a column, category or series, in a form that is equal to it when read back."""
    if isinstance(label, tuple):
        return list(map(label_field, label))
    plain = label.item() if isinstance(label, np.number | np.bool_) else label
    is_number = isinstance(plain, int | float) and math.isfinite(plain)
    if plain is None or is_number or isinstance(plain, str):
        return plain
    raise ValueError(f"the name {label!r} cannot be saved; turn it into text or a number")


def title_field(name: Any) -> Any:
    """The name of x or y. It only labels results, so any name will do."""
    try:
        return label_field(name)
    except ValueError:
        return str(name)


def needs_rows(what: str) -> str:
    return f"{what} needs the rows, and a saved model holds none; fit the data again"


def fit_fields(fit: Fit) -> Fields:
    """What every `Fit` has, apart from its `selection`."""
    return {
        "tau": fit.tau,
        "lam": fit.lam,
        "bound": fit.bound,
        "loss": fit.loss,
        "roughness": fit.roughness,
        "duality_gap": fit.duality_gap,
        "solver": fit.solver,
        "steps": fit.steps,
    }


def read_fit(record: Record) -> tuple[Solution, float | None]:
    """The solution and the bound that `Fit` takes."""
    tau = record.number("tau")
    record.require("tau", 0.0 < tau < 1.0, "between 0 and 1")
    solution = Solution(
        tau=tau,
        lam=record.number("lam", 0.0, endless=True),
        loss=record.number("loss", endless=True),
        roughness=record.number("roughness", endless=True),
        gap=record.number("duality_gap", endless=True),
        freedom=0,
        solver=record.text("solver"),
        steps=record.integer("steps"),
    )
    return solution, record.number("bound", 0.0, endless=True) if record.has("bound") else None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        is_finite = value.dtype.kind == "f" and np.isfinite(value).all()
        return value.tolist() if is_finite else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers.
        return None if math.isnan(value) else str(value)
    return value


def _checksum(document: Fields) -> str:
    """Of the values, so that indenting the file or changing its line ends does no harm."""
    return f"{zlib.crc32(json.dumps(document, sort_keys=True).encode()):08x}"


def _is_intact(document: Fields) -> bool:
    try:
        return bool(document.pop("checksum") == _checksum(document))
    except RecursionError:
        return False
