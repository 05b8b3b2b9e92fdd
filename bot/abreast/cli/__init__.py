"""The command line. Each public module here is one command, named after it and imported only when it is used."""

import importlib
import pkgutil
import signal
import sys

import click

from abreast import __version__, terminal
from abreast.schema.errors import AbreastError, MachineError, suggestion


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(found.name.rstrip("_") for found in pkgutil.iter_modules(__path__) if found.name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for found in pkgutil.iter_modules(__path__):
            if found.name.rstrip("_") == cmd_name and found.name[0] != "_":
                command: click.Command = importlib.import_module(f"{__name__}.{found.name}").command
                return command
        return None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            public = [name for name in names if (one := self.get_command(ctx, name)) and not one.hidden]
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
    abreast(prog_name="abreast")
