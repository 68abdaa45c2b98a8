"""The way in and out for every table command."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from qtrend.cli import report
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.reading import read_table
from qtrend.cli.tables.table import Column, Settings, Table
from qtrend.cli.tables.writing import check_writable, write_table


@dataclass(frozen=True)
class Files:
    source: Path
    output: Path | None
    """None if another table has taken standard output."""
    settings: Settings
    keep_formulas: bool

    def read(self, wanted: Wanted) -> Table:
        return read_table(self.source, wanted, self.settings)

    def check(self, path: Path | None, table: Table, added: Sequence[str]) -> None:
        """Refuse if `table` with the `added` columns could not be written."""
        if path is not None:
            header = [column.name for column in table.columns]
            if taken := set(added) & set(header):
                raise ValueError(
                    f"the file already has a column {min(taken)!r}; rename or delete it"
                )
            check_writable(path, len(table), [*header, *added])

    def write(self, path: Path | None, columns: Sequence[Column], source: Table) -> None:
        if path is None:
            return
        with suppress(BrokenPipeError):  # A reader such as head must not cost the other outputs.
            report.say(*write_table(path, columns, source, self.keep_formulas))


def say_how_read(table: Table) -> None:
    if table.notes:
        report.say(f"Read with: {'; '.join(table.notes)}.")
