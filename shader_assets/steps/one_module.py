"""The part of the compile step that joins a file's compiled entry points, for `one_module`."""

from collections.abc import Iterable, Sequence

from msgspec import msgpack, structs

from shader_assets.base.grouping import grouped
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.compile import Compile, CompileShader, stored
from shader_assets.steps.values import Binary, CompiledModule

_Parts = Sequence[tuple[Unit, Binary]]
"""The entry points of one variant, each with its own module."""


class Join(Job[Binary], frozen=True):
    """The job that makes one module of the modules of several entry points."""

    returns = Binary
    units: tuple[Unit, ...]
    binaries: tuple[Binary, ...]

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the compiler's outputs that the job loads."""
        return [blob for one in self.binaries for blob in (one.spirv, one.declared, one.facts) if blob]

    def weight(self) -> int:
        """Returns the size of all the modules in bytes, as the edit job that waits for this one does."""
        return sum(binary.size for binary in self.binaries)

    def run(self, context: Context) -> Binary:
        """Stores the joined module, and returns its digests. Raises ShaderError if the parts do not fit."""
        from shader_assets.compilers.one_module import join
        from shader_assets.layout.facts import SourceFacts

        parts = [
            Compiled(
                context.load(binary.spirv),
                declared=context.load(binary.declared) if binary.declared else None,
                facts=msgpack.decode(context.load(binary.facts), type=SourceFacts) if binary.facts else None,
            )
            for binary in self.binaries
        ]
        return stored(context, join(self.units, parts, context.read))


async def joined_modules(
    work: Work, recipe: CompileShader, parts: Sequence[CompiledModule], times: Sequence[float]
) -> tuple[list[CompiledModule], list[float]]:
    """Returns a module for each variant among the compiled entry points `parts`, and the time that each took.

    `times` are those of the parts. Raises ShaderError if some cannot be joined.
    """
    timed = zip(parts, times, strict=True)
    variants = grouped(timed, lambda pair: structs.replace(pair[0].name, entry=None))
    units = [[(recipe.unit_of(part.name), part.binary) for part, _ in own] for own in variants.values()]
    done = await _join_each(work, units)
    binaries = work.report(done, [name.traits for name in variants])
    totals = [
        result.seconds + sum(seconds for _, seconds in own)
        for own, result in zip(variants.values(), done, strict=True)
    ]
    return [CompiledModule(*pair) for pair in zip(variants, binaries, strict=True)], totals


async def with_lines(work: Work, recipe: CompileShader, name: ModuleName) -> FinishedJob[Binary]:
    """Compiles and joins a module's entry points again with line information, for placing an error."""
    units = [unit.with_lines() for unit in map(recipe.unit_of, recipe.parts_of(name))]
    done = await work.attempt([Compile(unit, recipe.compiler, counted=False) for unit in units])
    parts = [(unit, result.value) for unit, result in zip(units, done, strict=True) if result.value]
    return (await _join_each(work, [parts]))[0] if parts else done[0]


async def _join_each(work: Work, variants: Sequence[_Parts]) -> list[FinishedJob[Binary]]:
    """Returns a module for each variant. That of a variant with one entry point is the compiler's own."""
    several = (parts for parts in variants if len(parts) > 1)
    jobs = [Join(tuple(unit for unit, _ in parts), tuple(one for _, one in parts)) for parts in several]
    done = iter(await work.attempt(jobs))
    return [next(done) if len(parts) > 1 else FinishedJob(parts[0][1], (), 0) for parts in variants]
