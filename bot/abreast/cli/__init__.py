"""The command line. Each public module here is one command, named after it and imported only when it is used.

An engine adds its own commands under the entry point `abreast.commands`.
"""

import gc
import importlib
import pkgutil
import signal
import sys
from importlib import metadata

import click

from abreast import __version__, terminal
from abreast.schema.errors import AbreastError, MachineError, suggestion

_GROUP = "abreast.commands"


def _modules() -> dict[str, str]:
    """By the names of their commands."""
    return {found.name.rstrip("_"): found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_modules(), *metadata.entry_points(group=_GROUP).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if module := _modules().get(cmd_name):
            command = importlib.import_module(f"{__name__}.{module}").command
        elif entries := metadata.entry_points(group=_GROUP, name=cmd_name):
            command = entries[cmd_name].load()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not self.get_command(ctx, args[0]) and not args[0].startswith("-") and not ctx.resilient_parsing:
            commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
            public = [name for name, command in commands.items() if command and not command.hidden]
            ctx.fail(f'There is no command "{args[0]}". {suggestion(args[0], public)}')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except AbreastError as error:
            terminal.log(str(error))
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise
        except OSError as error:
            terminal.log(f"The machine or the network failed: {error}")
            ctx.exit(MachineError.exit_status)
        except KeyboardInterrupt:
            terminal.log("Interrupted.")
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="abreast")
def abreast() -> None:
    """Did this change break a model or make it slower?

    To begin, run `abreast init` and then `abreast try` in a git repository.
    """


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that workers end and scratch folders go.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    # Imports and long listings make many objects and little garbage. Collecting them took a fifth of a short run.
    gc.set_threshold(100_000)
    try:
        abreast(prog_name="abreast")
    finally:
        gc.freeze()
