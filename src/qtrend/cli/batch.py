"""Many input files in one process, each with outputs of its own."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import click

from qtrend.cli import parameters, report
from qtrend.cli.options import FILE, Decorator

Job = Callable[[Path, Path | None, dict[str, Any]], None]
"""Takes one input, its output and the other options."""

_STANDARD = Path("-")
_WRITTEN = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", *parameters.WRITTEN_IMAGES)

sources = click.argument("sources", metavar="FILE...", type=FILE, nargs=-1, required=True)


def output(help: str) -> Decorator:
    """Eager, since other outputs may be bound for the folder that it makes."""
    return click.option("-o", "--output", metavar="PATH", callback=_read, is_eager=True, help=help)


def _read(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is not None and text.endswith(("/", os.sep)):
        Path(text).mkdir(parents=True, exist_ok=True)
    return text and (
        Path(text) if Path(text).is_dir() else parameters.table_path(context, parameter, Path(text))
    )


def run(job: Job, sources: Sequence[Path], output: Path | None, options: dict[str, Any]) -> None:
    """A path in `options` is an output, unless it is an argument or is declared to exist."""
    declared = {each.name: each for each in click.get_current_context().command.params}
    paths = {name: value for name, value in options.items() if isinstance(value, Path)}
    sides = {name: path for name, path in paths.items() if not _is_input(declared[name])}
    sources = list({path.resolve(): path for path in sources}.values())
    # Standard input and standard output share a name.
    inputs = [p for p in (*sources, *(paths[k] for k in paths if k not in sides)) if p != _STANDARD]
    if not (output and output.is_dir()):
        if len(sources) > 1:
            raise click.UsageError(f"{len(sources):,} files need a folder; give one, as in -o out/")
        parameters.require_distinct(inputs, [output, *sides.values()])
        job(sources[0], output or None, options)
        return
    if _STANDARD in (*sources, *sides.values()):
        raise click.UsageError("- cannot be used with a folder of outputs; name a file")
    plans = {
        source: (output / (stem + _ending(source)), {k: _marked(p, stem) for k, p in sides.items()})
        for source, stem in zip(sources, _stems(sources), strict=True)
    }
    outputs = [path for main, own in plans.values() for path in (main, *own.values())]
    parameters.require_distinct(inputs, outputs)
    _run_each(job, plans, options)


def _run_each(
    job: Job, plans: Mapping[Path, tuple[Path, dict[str, Path]]], options: dict[str, Any]
) -> None:
    failed = []
    for source, (target, sides) in plans.items():
        report.say(f"{source} -> {target}")
        try:
            job(source, target, deepcopy(options) | sides)
        except click.UsageError:  # The options are wrong, whatever the file.
            raise
        except report.MENDABLE as error:
            report.say(f"Failed: {source}: {report.explain(error)}")
            failed.append(str(source))
    if failed:
        names = ", ".join(failed[:10]) + ", ..." * (len(failed) > 10)
        raise click.ClickException(f"{len(failed):,} of {len(plans):,} files failed: {names}")


def _is_input(parameter: click.Parameter) -> bool:
    return isinstance(parameter, click.Argument) or getattr(parameter.type, "exists", False)


def _split(path: Path) -> tuple[str, str]:
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return stem, path.name.removeprefix(stem)


def _marked(path: Path, mark: str) -> Path:
    stem, ending = _split(path)
    return path.with_name(f"{stem}_{mark}{ending}")


def _ending(source: Path) -> str:
    """The input's own, if that format can be written."""
    ending = _split(source)[1]
    if ending.lower() in _WRITTEN:
        return ending
    return ".png" if parameters.is_image(source) else ".csv"


def _stems(sources: Sequence[Path]) -> list[str]:
    """Namesakes gain the folders that tell them apart, and failing that their endings."""
    paths = [Path(os.path.abspath(source)) for source in sources]
    root = os.path.commonpath([path.parent for path in paths])
    stems = [_split(path)[0] for path in paths]
    for last_part in (lambda path: _split(path)[0], lambda path: path.name):
        uses = Counter(map(str.casefold, stems))  # Many file systems ignore case.
        for k, path in enumerate(paths):
            if uses[stems[k].casefold()] > 1:
                stems[k] = "_".join([*path.parent.relative_to(root).parts, last_part(path)])
    uses = Counter(map(str.casefold, stems))
    return [s if uses[s.casefold()] == 1 else f"{s}_{k}" for k, s in enumerate(stems, 1)]
