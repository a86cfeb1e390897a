"""Source to SPIR-V: one module for each entry point and variant of a shader."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from msgspec import msgpack, structs

from shader_assets.compilers.languages import BINARY, DXIL, GLSLANG, LANGUAGES, SLANG, Compiler
from shader_assets.compilers.unit import Compiled, CompileOptions, CompilerArguments, Unit
from shader_assets.engine.files import Digest, version_of
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import Done, Product, Recipe, Refuse, Work
from shader_assets.errors import Diagnostic, ShaderError, ToolchainError
from shader_assets.kinds import COMPILED
from shader_assets.project.model import Modules, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.steps import idle_axes
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import Binary, CompiledModule
from shader_assets.toolchain import install

COMPILING = "compiling"
"""The activity of the jobs that a build's result lists as `compiled`."""

# Compiling goes before refining, whose cost is known by then: the heaviest modules can start first.
_FIRST = 2**40
_ENTRIES_IN_A_JOB = 8
"""A file with more is shared among the workers."""
_NO_ENTRY = "add the file to `exclude`, or list the others in `entries`"
_DEFAULTS = CompileOptions()


def add_steps(plan: SetPlan) -> None:
    for shader in plan.shaders:
        problem = shader.problem or _stage_that_target_lacks(shader, plan.target)
        plan.add(COMPILED, shader, Refuse(problem) if problem else recipe(plan, shader))


def recipe(plan: SetPlan, shader: Shader, compiler: Compiler | None = None) -> "CompileShader":
    """With the language's own compiler, unless another is given."""
    settings, compiler = shader.settings, compiler or LANGUAGES[shader.language].compiler(plan.programs)
    unit = Unit(
        shader.path,
        stage=None,
        # Assembly gets the SPIR-V version of what it was written for.
        target=shader.source_target or TARGETS[plan.target].source_env,
        options=_heeded(settings.compile, compiler),
        language=shader.language,
        program=plan.programs.get(compiler.tool or ""),
        declared=compiler.drops_unused,
    )
    edited = compiler == SLANG and bool(settings.edit.edits)
    return CompileShader(
        unit, compiler, shader.modules(plan.target), shader.conditional, edited, shader.inferred
    )


@cache
def _heeded(options: CompileOptions, compiler: Compiler) -> CompileOptions:
    own = CompilerArguments(**{name: getattr(options.compiler_args, name) for name in compiler.arguments})
    return structs.replace(_without(options, compiler.ignores), compiler_args=own)


def _without(options: CompileOptions, names: tuple[str, ...]) -> CompileOptions:
    return structs.replace(options, **{name: getattr(_DEFAULTS, name) for name in names})


def _stage_that_target_lacks(shader: Shader, target: str) -> Diagnostic | None:
    """OpenGL and WebGPU have none of the stages that came after Vulkan 1.0."""
    for _, name in shader.entries if TARGETS[target].language else ():
        if name and STAGES[name].vulkan:
            feature = "mesh shading" if name in ("task", "mesh") else "ray tracing"
            return Diagnostic(
                f"{target} has no {feature} (the {name} stage); {TARGETS[target].how_to_leave_out}"
            )
    return None


def _source(unit: Unit, context: Context) -> bytes:
    if (text := context.read(unit.path)) is None:
        raise ShaderError("the file has gone", unit.path)
    return text


def _stored(context: Context, compiled: Compiled) -> Binary:
    context.warn(compiled.warnings)
    facts = compiled.facts and msgpack.encode(compiled.facts)
    further = (
        context.store(data) if data else None for data in (compiled.declared, compiled.reflection, facts)
    )
    return Binary(context.store(compiled.spirv), len(compiled.spirv), *further)


class Compile(Job[Binary], frozen=True):
    returns = Binary
    unit: Unit
    compiler: Compiler
    counted: bool = True
    """False where it repeats a compile, for its messages or its reflection."""

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def weight(self) -> int:
        is_quick = self.compiler == GLSLANG and not self.unit.options.library
        return _FIRST if is_quick else _FIRST + 1

    def activity(self) -> str:
        return COMPILING if self.counted and self.compiler != BINARY else super().activity()

    def run(self, context: Context) -> Binary:
        compiler, text = self.compiler.load(), _source(self.unit, context)
        return _stored(context, compiler.compile_unit(self.unit, text, context.read))


class CompileTogether(Job[list[Binary | None]], frozen=True):
    """Entry points of one Slang file and variant. Gives None for each that needs a `Compile` of its own."""

    returns = list[Binary | None]
    units: tuple[Unit, ...]
    edited: bool

    def files(self) -> Iterable[str]:
        return [self.units[0].path]

    def weight(self) -> int:
        return _FIRST + len(self.units)

    def run(self, context: Context) -> list[Binary | None]:
        from shader_assets.compilers.slang.batches import compile_units

        _source(self.units[0], context)
        results = compile_units(self.units, context.read, edited=self.edited)
        return [_stored(context, compiled) if compiled else None for compiled in results]


class Preprocess(Job[tuple[Digest | None, int]], frozen=True):
    """Gives a variant's code and its length, or None if only the source itself will compile right."""

    returns = tuple[Digest | None, int]
    unit: Unit
    compiler: Compiler

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def weight(self) -> int:
        return _FIRST

    def run(self, context: Context) -> tuple[Digest | None, int]:
        compiler, text = self.compiler.load(), _source(self.unit, context)
        code, warnings = compiler.preprocess(self.unit, text, context.read)
        context.warn(warnings)
        return (context.store(code), len(code)) if code else (None, 0)


class CompileCode(Job[Binary], frozen=True):
    """Compiles preprocessed code, which variants share if their defines make no difference."""

    returns = Binary
    code: Digest
    length: int
    unit: Unit
    """Without what only the preprocessor reads: the path, include folders and defines."""
    compiler: Compiler

    def blobs(self) -> Iterable[Digest]:
        return [self.code]

    def weight(self) -> int:
        return _FIRST // 2 + self.length

    def activity(self) -> str:
        return COMPILING

    def run(self, context: Context) -> Binary:
        compiler, code = self.compiler.load(), context.load(self.code)
        return _stored(context, compiler.compile_code(self.unit, code))


class DigestCode(Job[str], frozen=True):
    """Gives what variants share if they compile alike, or nothing if that cannot be told."""

    returns = str
    unit: Unit
    compiler: Compiler
    exact: bool

    def files(self) -> Iterable[str]:
        return [self.unit.path]

    def weight(self) -> int:
        return _FIRST + 2

    def run(self, context: Context) -> str:
        _source(self.unit, context)
        return self.compiler.load().code_digest(self.unit, context.read, exact=self.exact) or ""


class CompileShader(Recipe, frozen=True):
    unit: Unit
    """What the shader's modules have in common."""
    compiler: Compiler
    modules: Modules
    conditional: tuple[str, ...] = ()
    edited: bool = False
    """Whether passes will run on Slang's second module, which then needs the entry point's code."""

    inferred: tuple[str, ...] = ()

    def unit_of(self, name: ModuleName) -> Unit:
        options = self.unit.options
        if name.axes:
            defines = sorted(dict(options.defines + name.axes).items())
            options = structs.replace(
                options, defines=tuple(d for d in defines if d[0] not in name.undefined)
            )
        return structs.replace(
            self.unit, entry=name.entry, stage=dict(self.modules.entries)[name.entry], options=options
        )

    async def make(self, work: Work) -> Product:
        if self.compiler.tool == "slangc" and not self.unit.program:
            # Here a download shows its progress, and has no timeout. Each job says so if it has failed.
            with contextlib.suppress(ToolchainError):
                install.slang_library()
        names = list(self.modules)
        units = list(map(self.unit_of, names))
        # A program has its own preprocessor, and debug information holds the source as it was written.
        if (
            self.compiler.preprocesses
            and names[0].variant
            and not (self.unit.program or self.unit.options.debug)
        ):
            results = await self._compile_distinct(work, units)
        elif self.compiler.compares and len(units) > len(self.modules.entries):
            results = await self._compile_examples(work, units)
        elif self.compiler == SLANG:
            results = await self._compile_together(work, units)
        else:
            results = await self._compile_each(work, units)
        everything = dict(zip(names, results, strict=True))
        done = {
            name: each for name, each in everything.items() if not self._is_left_out(name, each)
        } or everything
        try:
            binaries = work.report(list(done.values()), [name.label for name in done])
        except ShaderError:
            failed = [name for name in done if not done[name].value]
            hints = list(_target_hints(map(self.unit_of, failed)))
            if all(name.entry in self.inferred for name in failed):
                text = f"{failed[0].entry} has no [shader]; if it is no entry point, {_NO_ENTRY}"
                hints.append(Diagnostic(text, level="note"))
            raise ShaderError(hints) from None
        modules = [CompiledModule(*pair) for pair in zip(done, binaries, strict=True)]
        # An axis may also decide which entry points there are, or be meant for SPIR-V alone.
        if 1 < len(modules) == len(names) and not self.modules.only and self.compiler != DXIL:
            work.diagnostics += idle_axes.warnings(modules)
        return Product(
            modules,
            version=version_of([binary.spirv for binary in binaries]),
            times=[each.seconds for each in done.values()],
        )

    async def _compile_each(self, work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
        done = await work.attempt([Compile(unit, self.compiler) for unit in units])
        # Asked to keep unused declarations, Slang crashes on some valid shaders.
        crashed = [index for index, each in enumerate(done) if each.crashed and self.unit.declared]
        again = [Compile(structs.replace(units[index], declared=False), self.compiler) for index in crashed]
        for index, each in zip(crashed, await work.attempt(again), strict=True):
            done[index] = each
        return [_with_advice(each, self.compiler.advice) for each in done]

    async def _compile_together(self, work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
        """Checks each variant once. After any message or crash, entry points are compiled one by one."""
        groups: dict[CompileOptions, list[Unit]] = {}
        for unit in units:
            if unit.entry not in self.conditional and _can_share_a_check(unit):
                groups.setdefault(unit.options, []).append(unit)
        jobs = [
            CompileTogether(tuple(group[start : start + _ENTRIES_IN_A_JOB]), self.edited)
            for group in groups.values()
            for start in range(0, len(group), _ENTRIES_IN_A_JOB)
        ]
        done, results = await work.attempt(jobs), dict[Unit, Done[Binary]]()
        for job, each in zip(jobs, done, strict=True):
            for unit, binary in zip(job.units, each.value or (), strict=False):
                if binary:
                    results[unit] = Done(binary, (), each.seconds / len(job.units))
                    work.ran += [COMPILING] * each.ran
        left = [unit for unit in units if unit not in results]
        results.update(zip(left, await self._compile_each(work, left), strict=True))
        return [results[unit] for unit in units]

    async def _compile_examples(self, work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
        """Compiles the first of each entry point's equal variants, for all of them."""
        groups = [[unit for unit in units if unit.entry == entry] for entry, _ in self.modules.entries]
        # An exact digest costs almost half a compile, so only variants that look alike get one.
        for exact in (False, True):
            alike = [unit for group in groups if len(group) > 1 for unit in group]
            done = await work.attempt([DigestCode(unit, self.compiler, exact) for unit in alike])
            digests = {unit: each.value for unit, each in zip(alike, done, strict=True)}
            split: dict[object, list[Unit]] = {}
            for index, group in enumerate(groups):
                for unit in group:
                    split.setdefault((index, digests.get(unit) or unit), []).append(unit)
            groups = list(split.values())
        compiled = await self._compile_each(work, [group[0] for group in groups])
        results = {unit: each for group, each in zip(groups, compiled, strict=True) for unit in group}
        return [results[unit] for unit in units]

    async def _compile_distinct(self, work: Work, units: Sequence[Unit]) -> list[Done[Binary]]:
        """Compiles variants with equal preprocessed code once."""
        compiler, options = self.compiler, _without(self.unit.options, ("include", "defines"))
        bare = structs.replace(units[0], path="generated.glsl", options=options)
        done = await work.attempt([Preprocess(unit, compiler) for unit in units])
        preprocessed = dict(zip(units, done, strict=True))
        jobs: dict[Unit, Job[Binary]] = {}
        for unit, first in preprocessed.items():
            if first.value:
                code, length = first.value
                jobs[unit] = CompileCode(code, length, bare, compiler) if code else Compile(unit, compiler)
        examples = {job: unit for unit, job in reversed(jobs.items())}
        compiled = dict(zip(examples, await work.attempt(list(examples)), strict=True))
        # Shared code has lost its line numbers, so its messages come from compiling one variant's source.
        vague = [job for job, each in compiled.items() if each.diagnostics and isinstance(job, CompileCode)]
        again = await work.attempt([Compile(examples[job], compiler, counted=False) for job in vague])
        for job, each in zip(vague, again, strict=True):
            if each.diagnostics:
                compiled[job] = structs.replace(compiled[job], diagnostics=each.diagnostics)

        def result(unit: Unit) -> Done[Binary]:
            first, second = preprocessed[unit], compiled[jobs[unit]] if unit in jobs else Done(None, (), 0)
            return Done(second.value, first.diagnostics + second.diagnostics, first.seconds + second.seconds)

        return list(map(result, units))

    def _is_left_out(self, name: ModuleName, done: Done[Binary]) -> bool:
        """Whether the entry point is inside `#if`, and the only complaint is that this variant lacks it."""
        if not (name.entry in self.conditional and (missing := self.compiler.missing_entry)):
            return False
        errors = [each.text for each in done.diagnostics if each.level == "error"]
        return any(text.startswith(missing) for text in errors) and all(
            text.startswith(missing) or any(f"'{part}'" in text for part in name.entry.split("."))
            for text in errors
        )


def _can_share_a_check(unit: Unit) -> bool:
    # Debug information holds the command line, and the user's own arguments may be about one entry point.
    options = unit.options
    return bool(unit.entry) and not (
        unit.program or options.library or options.debug or options.compiler_args.slang
    )


def _with_advice(done: Done[Binary], advice: str | None) -> Done[Binary]:
    first = next((each for each in done.diagnostics if each.level == "error"), None)
    if first is None or advice is None:
        return done
    advised = structs.replace(first, text=f"{first.text.rstrip('.')}; {advice}")
    return structs.replace(done, diagnostics=tuple(advised if d is first else d for d in done.diagnostics))


def _target_hints(failed: Iterable[Unit]) -> Iterator[Diagnostic]:
    for unit in failed:
        if unit.stage and (needed := STAGES[unit.stage].vulkan) > TARGETS[unit.target].vulkan:
            text = f"{unit.stage} shaders need vulkan1.{needed} or later; a rule can set their `targets`"
            yield Diagnostic(text, level="note")
