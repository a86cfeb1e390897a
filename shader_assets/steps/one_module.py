"""The part of the compile step that joins a file's compiled entry points, for `one_module`."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from shader_assets.base.grouping import grouped
from shader_assets.compilers.languages import DXC, Compiler
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.errors import ShaderError
from shader_assets.project.module_name import ModuleName
from shader_assets.source.text import Read
from shader_assets.spirv.target import RAY_TRACING, TARGETS
from shader_assets.steps.compile import Compile, CompileShader, stored
from shader_assets.steps.values import Binary, CompiledModule

_Parts = Sequence[tuple[Unit, Binary]]
"""The entry points of one variant, each with its own module."""


class Join(Job[Binary], frozen=True):
    """The job that makes one module of the modules of several entry points."""

    returns = Binary
    units: tuple[Unit, ...]
    binaries: tuple[Binary, ...]
    compiler: Compiler

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of the compiler's outputs that the job loads."""
        return [blob for one in self.binaries for blob in (one.spirv, one.declared, one.facts) if blob]

    def weight(self) -> int:
        """Returns the size of all the modules in bytes, as the edit job that waits for this one does."""
        return sum(binary.size for binary in self.binaries)

    def run(self, context: Context) -> Binary:
        """Stores the joined module, and returns its digests. Raises ShaderError if the parts do not fit."""
        from shader_assets.compilers.one_module import join

        parts = [
            Compiled(
                context.load(binary.spirv),
                declared=context.load(binary.declared) if binary.declared else None,
                facts=binary.source_facts(context.load),
            )
            for binary in self.binaries
        ]
        parts = list(self._with_one_memory_model(parts, context.read))
        return stored(context, join(self.units, parts, self.compiler, context.read))

    def _with_one_memory_model(self, parts: Sequence[Compiled], read: Read) -> Iterator[Compiled]:
        """Yields the modules. If one needs Vulkan's memory model, the others are compiled again with it."""
        from shader_assets.spirv.module import capabilities_and_extensions

        has_it = ["VulkanMemoryModel" in capabilities_and_extensions(part.spirv)[0] for part in parts]
        for unit, part, is_ready in zip(self.units, parts, has_it, strict=True):
            if is_ready or not any(has_it):
                yield part
                continue
            given = unit.options.compiler_args
            if self.compiler == DXC:
                given = structs.replace(given, dxc=(*given.dxc, "-fspv-use-vulkan-memory-model"))
            else:
                given = structs.replace(given, slang=(*given.slang, "-capability", "vk_mem_model"))
            unit = structs.replace(unit, options=structs.replace(unit.options, compiler_args=given))
            yield Compile(unit, self.compiler).output(read)


async def joined_modules(
    work: Work, recipe: CompileShader, parts: Sequence[CompiledModule], times: Sequence[float]
) -> tuple[list[CompiledModule], list[float]]:
    """Returns a module for each variant among the compiled entry points `parts`, and the time that each took.

    `times` are those of the parts. Raises ShaderError if some cannot be joined.
    """
    timed = zip(parts, times, strict=True)
    variants = grouped(timed, lambda pair: structs.replace(pair[0].name, entry=None))
    units = [[(recipe.unit_of(part.name), part.binary) for part, _ in own] for own in variants.values()]
    done = await _join_each(work, recipe, units)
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
    return (await _join_each(work, recipe, [parts]))[0] if parts else done[0]


async def _join_each(
    work: Work, recipe: CompileShader, variants: Sequence[_Parts]
) -> list[FinishedJob[Binary]]:
    """Returns a module for each variant. That of a variant with one entry point is the compiler's own."""
    done = iter(await work.attempt([_job(recipe, parts) for parts in variants if len(parts) > 1]))
    return [next(done) if len(parts) > 1 else FinishedJob(parts[0][1], (), 0) for parts in variants]


def _job(recipe: CompileShader, parts: _Parts) -> Job[Binary]:
    """Returns the job that makes one module of several entry points.

    DXIL cannot be joined, so that is compiled again as a library. Raises ShaderError if it has a stage which
    Direct3D cannot create from one.
    """
    units = tuple(unit for unit, _ in parts)
    if not TARGETS[units[0].target].is_dxil:
        return Join(units, tuple(binary for _, binary in parts), recipe.compiler)
    if other := next((unit for unit in units if unit.stage and unit.stage not in RAY_TRACING), None):
        raise ShaderError(
            f"`one_module` would put {other.entry} in a library with the file's other entry points, and "
            f"Direct3D 12 cannot create a {other.stage} shader from one; a rule can set `one_module = false`"
        )
    exports = tuple(unit.entry for unit in units if unit.entry and unit.exports)
    return Compile(structs.replace(units[0], entry=None, exports=exports), recipe.compiler, counted=False)
