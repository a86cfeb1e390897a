"""Chooses the DXC for a project that names none under `[tools]`."""

import os
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.errors import ConfigError, ToolchainError
from shader_assets.toolchain import dxc, native
from shader_assets.toolchain.install import Program
from shader_assets.tracking.recorder import Recorder

if TYPE_CHECKING:
    from shader_assets.project.reader import Perform

_SHADER = b"[numthreads(1, 1, 1)] void main() {}\n"


class Choice(Struct, frozen=True):
    """The outcome of the search for a DXC."""

    program: Program | None
    passed_over: tuple[str, ...] = ()
    """The paths of the programs that were found before it, and cannot write SPIR-V."""


class TrySpirv(Job[bool], frozen=True):
    """The job that tells whether a `dxc` program can write SPIR-V. Some are built without it."""

    returns = bool
    program: Program

    def run(self, context: Context) -> bool:
        """Compiles a tiny shader, and returns whether that gave a module.

        Raises Crash if the program crashes or is killed, since that says nothing about it.
        """
        with native.sandbox({"a.hlsl": _SHADER}) as root:
            try:
                native.run(self.program.path, ["-spirv", "-T", "cs_6_0", "a.hlsl", "-Fo", "a.spv"], root)
            except ToolchainError:  # It may be for another system.
                if not os.path.exists(self.program.path):  # This is a cluster's worker.
                    raise
                return False
            return (root / "a.spv").is_file()


async def _try(program: Program, work: Work) -> FinishedJob[bool]:
    """Returns the finished `TrySpirv` job for a program."""
    return (await work.attempt([TrySpirv(program)]))[0]


def choose(recorder: Recorder, perform: "Perform") -> Choice:
    """Returns the built-in DXC, or else the first on PATH or in the Vulkan SDK that can write SPIR-V.

    Each program is tried once, in a job that `perform` runs and whose answer is cached. Raises ConfigError
    if one crashes or hangs.
    """
    if built_in := dxc.built_in(recorder):
        return Choice(built_in)
    passed_over: list[str] = []
    for program in dxc.installed(recorder):
        done: FinishedJob[bool] = perform(partial(_try, program))
        if done.value is None:
            raise ConfigError(
                f"cannot tell whether {program.path} writes SPIR-V: {done.diagnostics[0].text}; "
                'name another DXC with `[tools] dxc`, or set `hlsl.compiler = "slang"`'
            )
        if done.value:
            return Choice(program, tuple(passed_over))
        passed_over.append(program.path)
    return Choice(None, tuple(passed_over))
