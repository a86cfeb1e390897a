"""Runs the jobs that put the errors of a failed edit step, and a pipeline's mismatches, at their lines."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct, structs

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.engine.job import Job
from shader_assets.engine.step import FinishedJob, Record, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import COMPILED
from shader_assets.project.module_name import ModuleName
from shader_assets.steps import one_module
from shader_assets.steps.compile import Compile, CompileShader
from shader_assets.steps.edit_module import EditModule
from shader_assets.steps.invalid.jobs import PlaceClash, PlaceComplaint, PlaceMismatch
from shader_assets.steps.values import CompiledModule, EditedBinary, modules_of

_TITLES = {"glslang": "glslang", "slangc": "Slang", "dxc": "DXC"}
"""What messages call each compiler, by its key in `[tools]`."""


class _Settings(Struct):
    """A compile step's `Step.settings`."""

    recipe: CompileShader


def _recipe_and_files(compiled: Record) -> tuple[CompileShader, tuple[str, ...]]:
    """Returns the recipe of the compile step that has this record, and the files that it has read."""
    recipe = msgspec.msgpack.decode(compiled.settings, type=_Settings).recipe
    return recipe, tuple(path for path, found in compiled.reads.items() if found)


async def at_declarations(work: Work, problems: Mapping[Diagnostic, ModuleName | None]) -> list[Diagnostic]:
    """Returns the messages of a pipeline step, each at its declaration in the module that it is about."""
    jobs = {}
    for problem, name in problems.items():
        if name and (compiled := work.earlier(COMPILED.asset(work.step.set, name.source_name))):
            recipe, paths = _recipe_and_files(compiled)
            if not LANGUAGES[recipe.unit.language].prebuilt:
                jobs[problem] = PlaceMismatch(problem, recipe.unit_of(name), paths)
    had_accident = work.had_accident
    placed = dict(zip(jobs, await work.attempt(list(jobs.values())), strict=True))
    work.had_accident = had_accident
    return [(problem in placed and placed[problem].value) or problem for problem in problems]


async def explained(
    work: Work, compiled: Record, edits: Sequence[EditModule], done: Sequence[FinishedJob[EditedBinary]]
) -> Sequence[FinishedJob[EditedBinary]]:
    """Returns finished edit jobs, with each error about an invalid module or a binding at its line.

    `compiled` is the record of the compile step whose modules the `edits` take, in their order. An error
    stays as it is if it cannot be explained.
    """
    recipe, paths = _recipe_and_files(compiled)
    names = [module.name for module in modules_of([compiled], CompiledModule)]
    units = list(map(recipe.unit_of, names))
    errors = [(at, error) for at, result in enumerate(done) for error in result.diagnostics if not error.path]
    invalid = [(at, error) for at, error in errors if "not valid for " in error.text]
    had_accident, title = work.had_accident, _TITLES.get(recipe.compiler.tool or "", "")
    if recipe.joined:
        with_lines = [await one_module.with_lines(work, recipe, names[at]) for at, _ in invalid]
    else:
        debug = (units[at].with_lines() for at, _ in invalid)
        with_lines = await work.attempt([Compile(unit, recipe.compiler, counted=False) for unit in debug])
    jobs: dict[tuple[int, Diagnostic], Job[Diagnostic]] = {
        (at, error): PlaceComplaint(error, edits[at], again.value, units[at], title, paths)
        for (at, error), again in zip(invalid, with_lines, strict=True)
    }
    jobs |= {(at, e): PlaceClash(e, units[at], paths) for at, e in errors if " is used both as " in e.text}
    placed = await work.attempt(list(jobs.values()))
    work.had_accident = had_accident  # The step fails for its module, whatever became of these jobs.
    new = {key: result.value for key, result in zip(jobs, placed, strict=True) if result.value}
    return [
        structs.replace(result, diagnostics=tuple(new.get((at, old), old) for old in result.diagnostics))
        for at, result in enumerate(done)
    ]
