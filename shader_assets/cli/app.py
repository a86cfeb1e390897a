"""The group of commands. Each is a module beside this one, loaded only when it is asked for."""

import signal
from importlib import import_module

import click

from shader_assets.base.suggestions import nearest
from shader_assets.cli import messages
from shader_assets.errors import ShaderAssetsError

_COMMANDS = (
    "build",
    "init",
    "dev",
    "explain",
    "diff",
    "report",
    "reflect",
    "cross",
    "edit",
    "flags",
    "editor",
    "cache",
    "stop",
    "cmake",
    "schema",
    "compat",
)


class _Commands(click.Group):
    """The click group that imports each command on demand, and prints errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Returns the commands' names, in the order of `--help`."""
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Imports and returns the command with this name, or returns None if there is none."""
        module = "shader_assets.compat.command" if cmd_name == "compat" else f"{__package__}.{cmd_name}"
        return import_module(module).command if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Returns the command that `args` starts with, as click does. For a typo it suggests the nearest."""
        if args[0] not in _COMMANDS and not ctx.resilient_parsing and (near := nearest(args[0], _COMMANDS)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        """Runs the chosen command. An error for the user is printed, and becomes the exit status."""
        try:
            return super().invoke(ctx)
        except ShaderAssetsError as error:
            messages.show(*error.diagnostics)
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
    """Build GLSL, HLSL and Slang shaders into SPIR-V or DXIL, with reflection data and C++ or Rust code.

    To start, run `shader-assets build` in a folder of shaders. For a command's options and examples, run
    `shader-assets COMMAND --help`.
    """


def run(arguments: list[str], *server: object) -> int:
    """Runs the command line with these arguments, and returns its exit status.

    The build server adds the `Projects` that it keeps, and its client's `Screen`. `progress.given` has them.
    """
    try:
        # On Windows, click would replace the glob of `--select "*.comp"` by the files that it matches.
        cli(arguments, prog_name="shader-assets", windows_expand_args=False, obj=server)
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0
