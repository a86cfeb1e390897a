"""Source to SPIR-V: one module for each entry point and variant of a shader."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import structs

from shader_assets.emit.model import ModuleName
from shader_assets.engine.files import Digest, version_of
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Done, Product, Recipe, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.project.model import Entries, Language, Program
from shader_assets.project.variants import Variants
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.steps.values import Binary, CompiledModule, label
from shader_assets.toolchain.unit import Compiled, Unit

# Compiling goes before refining, whose cost is known by then: the heaviest modules can start first.
_FIRST = 2**40
_NO_SUCH_ENTRY = "E38000"


def _source(context: Context, path: str) -> bytes:
    if (data := context.read(path)) is None:
        raise ShaderError("the file has gone", path)
    return data


def _stored(context: Context, compiled: Compiled) -> Binary:
    context.warn(compiled.warnings)
    declared = context.store(compiled.declared) if compiled.declared else None
    return Binary(context.store(compiled.spirv), len(compiled.spirv), declared)


class Compile(Job[Binary], frozen=True):
    """`program` is a glslang or slangc, or with `dxc` a DXC, to run in place of the built-in library."""

    returns = Binary
    unit: Unit
    language: Language
    program: Program | None = None
    dxc: bool = False

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def weight(self) -> int:
        return _FIRST + (self.language != "glsl" or self.unit.library or self.unit.debug)

    def run(self, context: Context) -> Binary:
        return _stored(context, self._compile(context))

    def _compile(self, context: Context) -> Compiled:
        unit, data = self.unit, _source(context, self.unit.path)
        program = self.program.path if self.program else None
        if self.language == "glsl":
            from shader_assets.toolchain import glsl

            glsl.warm(data, unit.target)
            context.restart_clock()
            return glsl.compile_unit(unit, data, context.read, program)
        if self.language == "spv":
            from shader_assets.spirv.module import little_endian

            return Compiled(little_endian(data))
        if self.language == "spvasm":
            from shader_assets import sources
            from shader_assets.toolchain import spirv_tools

            text = sources.clean(data, unit.path)
            return Compiled(spirv_tools.assemble(text, TARGETS[unit.target].library_env, unit.path))
        from shader_assets.toolchain import slang, slang_api

        if self.dxc and program:
            return slang.compile_with_dxc(unit, context.read, program)
        if not program:
            slang_api.session()
            context.restart_clock()
        return slang.compile_unit(unit, self.language, context.read, program)


class Preprocess(Job[tuple[Digest | None, int]], frozen=True):
    """Gives a GLSL variant's code and its length, or None if only the source itself will compile right."""

    returns = tuple[Digest | None, int]
    unit: Unit

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def weight(self) -> int:
        return _FIRST

    def run(self, context: Context) -> tuple[Digest | None, int]:
        from shader_assets.toolchain import glsl

        glsl.warm(data := _source(context, self.unit.path), self.unit.target)
        context.restart_clock()
        done = glsl.preprocess(self.unit, data, context.read)
        context.warn(done.warnings)
        return (context.store(done.code), len(done.code)) if done.code else (None, 0)


class CompileCode(Job[Binary], frozen=True):
    """Compiles preprocessed GLSL, which variants share if their defines make no difference."""

    returns = Binary
    code: Digest
    length: int
    stage: str | None
    target: str
    library: bool

    def blobs(self) -> Iterable[Digest]:
        return [self.code]

    def weight(self) -> int:
        return _FIRST // 2 + self.length

    def run(self, context: Context) -> Binary:
        from shader_assets.toolchain import glsl

        glsl.warm(code := context.load(self.code), self.target)
        context.restart_clock()
        return _stored(context, glsl.compile_text(code, self.stage, self.target, library=self.library))


class Place(Compile, frozen=True):
    """Compiles a variant again, from its source, only to learn the files and lines of its messages."""


class Take(Compile, frozen=True):
    """Takes a prebuilt module, which goes through no compiler."""


COMPILING_JOBS = (Compile.__name__, CompileCode.__name__)


class CompileShader(Recipe, frozen=True):
    unit: Unit
    """What the shader's modules have in common."""
    language: Language
    entries: Entries
    variants: Variants = Variants()
    program: Program | None = None
    dxc: bool = False
    problem: Diagnostic | None = None
    conditional: tuple[str, ...] = ()

    async def make(self, work: Work) -> Product:
        if self.problem:
            raise ShaderError([self.problem])
        names, units = [], []
        for entry, stage in self.entries:
            for variant in self.variants:
                names.append(ModuleName(self.unit.path, entry, variant.name, variant.defines, variant.named))
                defines = tuple(sorted((dict(self.unit.defines) | dict(variant.defines)).items()))
                units.append(structs.replace(self.unit, entry=entry, stage=stage, defines=defines))
        if self.language == "glsl" and names[0].variant and not (self.program or self.unit.debug):
            done = await _compile_distinct(work, units)
        else:
            done = await self._compile_each(work, units)
        present = [
            (name, unit, each)
            for name, unit, each in (zip(names, units, done, strict=True) if self.conditional else ())
            if not (name.entry in self.conditional and _lacks_entry(each, name.entry))
        ]
        if present:
            names, units, done = map(list, zip(*present, strict=True))
        try:
            binaries = work.report(done, [label(name) for name in names])
        except ShaderError:
            failed = [unit for unit, each in zip(units, done, strict=True) if each.value is None]
            raise ShaderError(_target_hints(failed)) from None
        return Product(
            [CompiledModule(*pair) for pair in zip(names, binaries, strict=True)],
            version=version_of([binary.spirv for binary in binaries]),
            times=[each.seconds for each in done],
        )

    async def _compile_each(self, work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
        kind = Take if self.language == "spv" else Compile
        job = partial(kind, language=self.language, program=self.program, dxc=self.dxc)
        done = await work.attempt([job(unit) for unit in units])
        # Asked to keep unused declarations, Slang crashes on some valid shaders.
        crashed = [i for i, each in enumerate(done) if each.crashed and self.language in ("slang", "hlsl")]
        retried = await work.attempt([job(structs.replace(units[i], declared=False)) for i in crashed])
        for index, each in zip(crashed, retried, strict=True):
            done[index] = each
        return done


async def _compile_distinct(work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
    """Compiles GLSL variants, those with equal preprocessed code once."""
    preprocessed = await work.attempt([Preprocess(unit) for unit in units])
    jobs: list[Job[Binary] | None] = []
    for unit, each in zip(units, preprocessed, strict=True):
        code, length = each.value or (None, 0)
        shared = CompileCode(code, length, unit.stage, unit.target, unit.library) if code else None
        jobs.append(each.value and (shared or Compile(unit, "glsl")))
    examples = {job: unit for job, unit in zip(jobs[::-1], units[::-1], strict=True) if job}
    compiled = dict(zip(examples, await work.attempt(list(examples)), strict=True))
    # Shared code has lost its line numbers.
    vague = [job for job, each in compiled.items() if each.diagnostics and isinstance(job, CompileCode)]
    for job, placed in zip(
        vague, await work.attempt([Place(examples[job], "glsl") for job in vague]), strict=True
    ):
        compiled[job] = structs.replace(
            compiled[job], diagnostics=placed.diagnostics or compiled[job].diagnostics
        )
    return [
        Done(
            compiled[job].value,
            each.diagnostics + compiled[job].diagnostics,
            each.seconds + compiled[job].seconds,
        )
        if job
        else Done(None, each.diagnostics, each.seconds)
        for job, each in zip(jobs, preprocessed, strict=True)
    ]


def _lacks_entry(done: Done[Binary], entry: str | None) -> bool:
    """Whether Slang's only complaint is that there is no such function."""
    errors = [each.text for each in done.diagnostics if each.level == "error"]
    return any(text.startswith(_NO_SUCH_ENTRY) for text in errors) and all(
        text.startswith(_NO_SUCH_ENTRY) or any(f"'{part}'" in text for part in (entry or "").split("."))
        for text in errors
    )


def _target_hints(failed: Sequence[Unit]) -> Iterable[Diagnostic]:
    for unit in failed:
        if unit.stage and (needed := STAGES[unit.stage].vulkan) > TARGETS[unit.target].vulkan:
            text = f"{unit.stage} shaders need vulkan1.{needed} or later; a rule can set their `targets`"
            yield Diagnostic(text, level="note")
