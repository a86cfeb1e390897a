"""Chooses the DXC for a project that names none under `[tools]`."""

import os
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.errors import ConfigError, ShaderError, ToolchainError
from shader_assets.toolchain import dxc, native
from shader_assets.toolchain.install import Program
from shader_assets.tracking.programs import program_hash
from shader_assets.tracking.recorder import Recorder

if TYPE_CHECKING:
    from shader_assets.project.reader import Perform

_SHADER = b"[numthreads(1, 1, 1)] void main() {}\n"
_BUILT_WITHOUT = "SPIR-V CodeGen not available"
"""What a DXC that was built without SPIR-V prints."""
_FAILS = "fails on a tiny shader"


class Choice(Struct, frozen=True):
    """The outcome of the search for a DXC."""

    program: Program | None
    passed_over: dict[str, str] = {}
    """The path of each unfit program that was found before it, and why, such as "cannot write SPIR-V"."""
    only_for_dxil: Program | None = None
    """If there is no `program`: the first DXC that works, although it was built without SPIR-V."""


class TrySpirv(Job[bool], frozen=True):
    """The job that tells whether a `dxc` program can write SPIR-V. Some are built without it."""

    returns = bool
    program: Program

    def run(self, context: Context) -> bool:
        """Compiles a tiny shader. Returns True if that gave a module, and False if this DXC has no SPIR-V.

        Any other failure raises ShaderError, and so is not cached: the user may yet install a system library
        that the program lacks. Raises Crash if the program crashes or is killed.
        """
        arguments = ["-spirv", "-T", "cs_6_0", "a.hlsl", "-Fo", "a.spv"]
        with native.sandbox({"a.hlsl": _SHADER}) as root:
            try:
                _, log = native.run(self.program.path, arguments, root)
            except ToolchainError as error:  # It may be for another system.
                if not os.path.exists(self.program.path):  # This is a cluster's worker.
                    raise
                log = error.diagnostics[0].text
            if (root / "a.spv").is_file():
                return True
        if _BUILT_WITHOUT in log:
            return False
        raise ShaderError(": ".join([_FAILS, *log.strip().splitlines()[:1]]))


async def _try(program: Program, work: Work) -> FinishedJob[bool]:
    """Returns the finished `TrySpirv` job for a program."""
    return (await work.attempt([TrySpirv(program)]))[0]


def choose(recorder: Recorder, perform: "Perform") -> Choice:
    """Returns the built-in DXC, or else the first on PATH or in the Vulkan SDK that can write SPIR-V.

    Each program is tried in a job that `perform` runs. Raises ConfigError if one crashes or hangs, since
    passing it over would change the compiler by chance.
    """
    if built_in := dxc.built_in(recorder):
        return Choice(built_in)
    passed_over: dict[str, str] = {}
    only_for_dxil = None
    for program in dxc.installed(recorder):
        done: FinishedJob[bool] = perform(partial(_try, program))
        if done.value:
            program_hash(program.path, recorder)  # It refuses a wrapper that hides its tool.
            return Choice(program, passed_over)
        reason = done.diagnostics[0].text if done.value is None else "cannot write SPIR-V"
        if done.value is None and not reason.startswith(_FAILS):
            raise ConfigError(
                f"cannot tell whether {program.path} writes SPIR-V: {reason}; "
                'name another DXC with `[tools] dxc`, or set `hlsl.compiler = "slang"`'
            )
        passed_over[program.path] = reason
        if done.value is False:
            only_for_dxil = only_for_dxil or program
    return Choice(None, passed_over, only_for_dxil)
