"""The command line."""

import os
import pkgutil
import signal
import sys
from importlib import import_module

import click

from qtrend._core.parallel import collect_seldom
from qtrend.cli import commands, report


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qtrend")
def qtrend() -> None:
    """Exact quantile trend filtering: robust trends and bands for data with spikes."""


for name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    qtrend.add_command(getattr(import_module(f"{commands.__name__}.{name}"), name))


def main() -> None:
    """Run a command, and turn whatever the user can mend into one line."""
    collect_seldom()
    stops = [signal.SIGINT]

    def interrupt(number: int, _frame: object) -> None:
        stops.append(signal.Signals(number))
        raise KeyboardInterrupt

    usual = signal.signal(signal.SIGTERM, interrupt)  # So that drafts are removed.
    try:
        qtrend.main(prog_name="qtrend", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except report.MENDABLE as error:
        report.say(f"qtrend: {report.explain(error)}")
        sys.exit(getattr(error, "exit_code", 1))
    except click.Abort:
        click.echo("qtrend: interrupted", err=True)
        # An orderly exit would tear the interpreter down under a running kernel.
        os._exit(128 + stops[-1])
    finally:
        signal.signal(signal.SIGTERM, usual)
