"""The command line."""

import os
import pkgutil
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from qtrend import ConvergenceError
from qtrend._core.parallel import collect_seldom
from qtrend.cli import commands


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
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (ValueError, ImportError, ConvergenceError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; fit fewer rows or fewer quantile levels at a time")
    except click.Abort:
        click.echo("qtrend: interrupted", err=True)
        # An orderly exit would tear the interpreter down under a running kernel.
        os._exit(128 + stops[-1])
    finally:
        signal.signal(signal.SIGTERM, usual)


def _fail(message: str, status: int = 1) -> NoReturn:
    click.echo(f"qtrend: {' '.join(message.split())}", err=True)
    sys.exit(status)
