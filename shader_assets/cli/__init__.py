"""The command line. Each command is a module here, loaded only when it is asked for."""

import gc
import signal
import sys
from importlib import import_module

import click

from shader_assets.errors import ShaderAssetsError

_COMMANDS = (
    "build",
    "dev",
    "init",
    "reflect",
    "edit",
    "cross",
    "diff",
    "explain",
    "report",
    "cache",
    "cmake",
    "compat",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ShaderAssetsError as error:
            click.echo(error, err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (OSError, MemoryError) as error:
            click.echo(ShaderAssetsError(str(error) or "out of memory"), err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shader-assets")
def cli() -> None:
    """Builds GLSL, HLSL and Slang shaders into SPIR-V, manifests and host code."""


def main() -> None:
    # A build makes many small objects and few cycles.
    gc.set_threshold(100_000)
    # A program started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cli(prog_name="shader-assets")
