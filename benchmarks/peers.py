"""Other ways to do a project's work: ninja, a batched glslc, and bare warm workers.

`tasks(root)` lists the work. `ninja`, `glslc` and `floor` each do it once, from nothing, and give a `Run`.
"""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from benchmarks import measure
from benchmarks.measure import Run
from shader_assets.builder import Builder
from shader_assets.compilers.dxc import compiler as dxc
from shader_assets.compilers.glslang.compiler import needs_include_extension
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Unit
from shader_assets.kinds import EDITED
from shader_assets.source import text as sources
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.steps.compile import CompileShader
from shader_assets.toolchain import install, spirv_tools

_HERE = Path(__file__).parent
_BARE_PYTHON = [sys.executable, "-P", "-S"]
_ALLOW_INCLUDES = "#extension GL_GOOGLE_include_directive : enable"
# Values of SPIRV-Tools' spv_target_env.
_ENVIRONMENTS = {"vulkan1.0": 1, "vulkan1.1": 18, "vulkan1.2": 23, "vulkan1.3": 25, "vulkan1.4": 26}


class Task(Struct, frozen=True):
    """One module to compile and validate."""

    unit: Unit
    output: str
    """Where the product puts it, within its output folder."""
    scalar_layout: bool
    optimize: bool
    """Whether it is also optimised, for performance."""
    needs_extension: bool = False
    """Whether it has includes without the extension line, which glslang then needs in its preamble."""

    @property
    def stage(self) -> str:
        return self.unit.stage or "compute"


def tasks(root: Path) -> list[Task]:
    """One for each of the project's modules."""
    found = []
    planned = Builder(root).plan()
    settings = {(each.name, s.path): s.settings for each in planned.project.sets for s in each.shaders}
    for step in planned.steps:
        if isinstance(recipe := step.recipe, CompileShader):
            text = sources.clean((root / step.subject).read_bytes(), step.subject)
            needs_extension = needs_include_extension(text)
            edit = settings[step.set, step.subject].edit
            for name in recipe.modules:
                (output,) = EDITED.paths(step.partition, step.set, name.path)
                unit = recipe.unit_of(name)
                found.append(Task(unit, output, edit.scalar_layout, bool(edit.optimize), needs_extension))
    return found


def slang_peer() -> str:
    """What `compile_command` runs for Slang."""
    return "slangc" if shutil.which("slangc") else "a bare Python process on Slang's library"


def _is_for_dxc(unit: Unit) -> bool:
    return unit.language == "hlsl" and unit.program is not None


def compile_command(task: Task, output: Path) -> list[str]:
    """Runs in the project's folder."""
    unit = task.unit
    if _is_for_dxc(unit):
        return [unit.program.path, *dxc.arguments(unit), "-Fo", str(output)]
    if unit.language != "glsl":
        stand_in = [*_BARE_PYTHON, str(_HERE / "slang_process.py"), str(install.slang_library())]
        program = ["slangc"] if shutil.which("slangc") else stand_in
        return [*program, *slang.arguments(unit), "-o", str(output)]
    words = [str(install.program("glslang")), "--quiet", "-V", "--target-env", unit.target]
    words += ["-S", STAGES[task.stage].extension, *unit.search_and_defines(), *["-g"] * unit.options.debug]
    return [*words, *[f"-P{_ALLOW_INCLUDES}"] * task.needs_extension, "-o", str(output), unit.path]


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def _edges(task: Task, out: Path) -> list[tuple[str, str | Path, Path, str]]:
    """The name, input, output and shell line of each command for a module."""
    module, checked = out / task.output, out / f"{task.output}.valid"
    compiled = out / f"{task.output}.compiled" if task.optimize else module
    rules = [f"--target-env={task.unit.target}", *["--scalar-block-layout"] * task.scalar_layout]
    optimize = [str(install.program("spirv-opt")), *rules, "-O", str(compiled), "-o", str(module)]
    validate = [str(install.program("spirv-val")), *rules[0].split("="), *rules[1:], str(module)]
    edges = [("compile", task.unit.path, compiled, shlex.join(compile_command(task, compiled)))]
    if task.optimize:
        edges.append(("optimize", compiled, module, shlex.join(optimize)))
    if not _is_for_dxc(task.unit):  # DXC validates by itself.
        edges.append(
            ("validate", module, checked, f"{shlex.join(validate)} && : > {shlex.quote(str(checked))}")
        )
    return edges


def ninja_command(root: Path, work: Sequence[Task], out: Path) -> list[str | Path]:
    def escaped(path: object) -> str:
        return re.sub(r"[$ :]", r"$\g<0>", str(path))

    lines = [f"builddir = {escaped(out)}", "rule run", "  command = $line", "  description = $tool"]
    for task in work:
        for tool, source, result, line in _edges(task, out):
            lines += [f"build {escaped(result)}: run {escaped(source)}", f"  tool = {tool}"]
            lines += [f"  line = {line.replace('$', '$$')}"]
    (out / "build.ninja").write_text("\n".join(lines) + "\n")
    return [measure.on_path("ninja"), "-C", root, "-f", out / "build.ninja"]


def ninja(root: Path, work: Sequence[Task], out: Path, jobs: int = 2, *, sample: bool = False) -> Run:
    """One process for each tool and module: the compiler, any `spirv-opt -O`, `spirv-val`. Empties `out`."""
    _empty(out)
    return measure.run([*ninja_command(root, work, out), f"-j{jobs}"], sample=sample)


class NinjaBuild:
    """A project that ninja has built into `out`, and can keep up to date. `cold` is the first build's run."""

    def __init__(self, root: Path, work: Sequence[Task], out: Path, jobs: int) -> None:
        self.cold, self.out = ninja(root, work, out, jobs), out
        self._command = [*ninja_command(root, work, out), f"-j{jobs}"]

    def update(self) -> Run:
        """Builds what has changed."""
        return measure.run(self._command)


def ninja_compiles(root: Path, work: Sequence[Task], out: Path) -> int:
    """How many modules ninja would compile now, after what it last built in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    return measure.run([*ninja_command(root, work, out), "-n"]).output.count("] compile\n")


def glslc(root: Path, work: Sequence[Task], out: Path) -> Run:
    """One `glslc -c`, with `-O` to optimise, for all shaders that share their options. Empties `out`.

    It has its own glslang, which may be of another version, so its bytes differ and it may refuse shaders.
    """
    _empty(out)
    batches: dict[tuple[str, ...], list[str | Path]] = {}
    for task in work:
        unit, extension = task.unit, STAGES[task.stage].extension
        options = [f"--target-env={unit.target}", *(f"-I{root / folder}" for folder in unit.options.include)]
        options += [f"-D{name}={value}" for name, value in unit.options.defines]
        options += [] if unit.path.endswith(f".{extension}") else [f"-fshader-stage={extension}"]
        options += ["-O"] * task.optimize
        batches.setdefault(tuple(options), []).append(root / unit.path)
    command = [measure.on_path("glslc"), "-c"]
    runs = [measure.run([*command, *options, *files], out, check=False) for options, files in batches.items()]
    return Run(sum(each.seconds for each in runs), "", max(abs(each.status) for each in runs))


def floor(root: Path, work: Sequence[Task], out: Path, jobs: int = 2) -> Run:
    """Bare warm workers on the C APIs, for GLSL, with their start-up. Empties `out`."""
    _empty(out)
    names = ("glslang", "glslang-default-resource-limits", "SPIRV-Tools-shared", "SPIRV-Tools-opt")
    libraries = filter(None, [install.find_library("stdc++"), *map(install.library, names)])
    described = [
        {
            "source": task.unit.path,
            "output": str(out / task.output),
            "stage": list(STAGES).index(task.stage),
            "vulkan": 1 << 22 | TARGETS[task.unit.target].vulkan << 12,
            "spirv": 1 << 16 | TARGETS[task.unit.target].spirv << 8,
            "env": _ENVIRONMENTS[task.unit.target],
            "include": task.unit.options.include,
            "preamble": f"{_ALLOW_INCLUDES}\n" * task.needs_extension
            + "".join(f"#define {name} {value}\n" for name, value in task.unit.options.defines),
            "scalar_layout": task.scalar_layout,
            "optimize": task.optimize,
        }
        for task in work
    ]
    plan = out / "plan.json"
    plan.write_text(json.dumps({"jobs": jobs, "libraries": list(map(str, libraries)), "tasks": described}))
    return measure.run([*_BARE_PYTHON, _HERE / "floor.py", plan], root)


def differing(work: Sequence[Task], one: Path, other: Path) -> list[str]:
    """The modules that differ between two output folders in more than the numbers of their ids.

    Those numbers change where the product stops the optimiser to look for its faults, and so does the place
    where a source line's code is marked as ending.
    """

    def renumbered(spirv: bytes) -> bytes:
        module = Module.parse(spirv_tools.optimize(spirv, ["--compact-ids"], "spv1.6")[0])
        for function in module.functions:
            function.instructions[:] = [i for i in function.instructions if i.op != Op.NoLine]
        return module.to_bytes()

    pairs = (
        (task.output, (one / task.output).read_bytes(), (other / task.output).read_bytes()) for task in work
    )
    return [name for name, a, b in pairs if a != b and renumbered(a) != renumbered(b)]
