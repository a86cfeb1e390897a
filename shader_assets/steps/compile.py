"""The compile step, which turns a shader's source into one module for each entry point and variant."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

from msgspec import msgpack, structs

from shader_assets.base.grouping import grouped
from shader_assets.compilers.causes.run import with_causes
from shader_assets.compilers.languages import (
    BINARY,
    GLSLANG,
    HLSL_BY_SLANG,
    LANGUAGES,
    SLANG,
    SLANG_TO_DXIL,
    Compiler,
)
from shader_assets.compilers.unit import Compiled, CompileOptions, CompilerArguments, HlslOptions, Unit
from shader_assets.engine.files import Digest, version_of
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic, ShaderError, ToolchainError
from shader_assets.kinds import COMPILED
from shader_assets.project.model import Entries, Modules, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.source.text import IF_NOT_FOUND, Read
from shader_assets.spirv.target import RAY_TRACING, STAGES, TARGETS
from shader_assets.steps import idle_axes
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import Binary, CompiledModule
from shader_assets.toolchain import install

T = TypeVar("T")

COMPILING = "compiling"
"""The activity of the jobs that a build's result lists as `compiled`."""

# Compiling goes before editing, whose cost is known by then: the heaviest modules can start first.
_FIRST = 2**40
_ENTRIES_IN_A_JOB = 8
"""A Slang file with more entry points is shared among the workers."""
_JOBS_FOR_A_FILE = 8
"""Each job checks the whole file, so beyond this many the jobs get larger instead."""
_NO_ENTRY = "add the file to `exclude`, or list the others in `entries`"
_NOT_FOUND = re.compile(
    r"cannot find the include `|' file not found|failed to find include file|cannot open file"
)
"""How the compilers of HLSL and Slang report a missing include or import."""
_SLANG_FAILED = re.compile(r"^E9999\d|^the compiler failed|^[\w. ]+ crashed ")
"""Matches the errors of Slang that name no cause."""
_DEFAULTS = CompileOptions()


def add_steps(plan: SetPlan) -> None:
    """Adds a compile step for each of the set's shaders. That of a shader with a known problem only fails."""
    for shader in plan.shaders:
        problem = shader.problem or _stage_that_target_lacks(shader, plan.target)
        plan.add(COMPILED, shader, Refuse(problem) if problem else recipe(plan, shader))


def recipe(plan: SetPlan, shader: Shader, for_spirv: Compiler | None = None) -> "CompileShader":
    """Returns the recipe that compiles a shader for the plan's target.

    It uses the compiler of the shader's language, unless the target has SPIR-V and `for_spirv` is given.
    """
    settings, language = shader.settings, LANGUAGES[shader.language]
    to_dxil = language.to_dxil if TARGETS[plan.target].is_dxil else None
    compiler = to_dxil or for_spirv or language.compiler(settings.compile, plan.programs)
    options = _options_for(settings.for_dxil if to_dxil else settings.compile, compiler)
    if options.debug == "source" and settings.edit.strip and not settings.edit.symbols_to:
        options = _without(options, ("debug",))  # Nothing would keep it, and it hinders the optimiser.
    if settings.one_module and not options.entry_name and compiler == SLANG:
        options = structs.replace(options, entry_name="source")
    unit = Unit(
        shader.path,
        stage=None,
        # Assembly gets the SPIR-V version of what it was written for.
        target=shader.source_target or TARGETS[plan.target].source_env,
        options=options,
        language=shader.language,
        program=plan.programs.get(compiler.tool or ""),
        declared=compiler.drops_unused,
        pdb=bool(to_dxil and settings.edit.symbols_to),
        dxc=plan.programs.get("dxc") if compiler == SLANG_TO_DXIL else None,
    )
    if to_dxil and len(shader.joined) > 1:
        if settings.entries:
            unit = structs.replace(unit, exports=tuple(name for name, _ in shader.joined if name))
        if is_one_library(shader, plan.target):
            shader = structs.replace(shader, joined=())  # One compile with no entry point gives the library.
    edited = compiler == SLANG and (bool(settings.edit.edits) or len(shader.joined) > 1)
    return CompileShader(
        unit,
        compiler,
        shader.modules(plan.target),
        shader.conditional,
        edited,
        shader.inferred,
        shader.joined,
    )


def is_one_library(shader: Shader, target: str) -> bool:
    """Returns whether one compile gives the DXIL library of a shader's entry points, for `one_module`."""
    is_several = TARGETS[target].is_dxil and len(shader.joined) > 1 and not shader.conditional
    return is_several and all(stage in RAY_TRACING for _, stage in shader.joined)


@lru_cache(maxsize=256)
def _options_for(options: CompileOptions, compiler: Compiler) -> CompileOptions:
    """Returns compile options with all that this compiler ignores set back to the defaults.

    A change to such an option then compiles nothing again.
    """
    own = CompilerArguments(**{name: getattr(options.compiler_args, name) for name in compiler.arguments})
    if compiler == SLANG and (shifts := options.hlsl.shifts).slang:
        own = structs.replace(own, slang=(*shifts.arguments(with_zeros=True), *own.slang))
    hlsl = structs.replace(options.hlsl, compiler=_DEFAULTS.hlsl.compiler)
    if compiler == SLANG_TO_DXIL:
        hlsl = HlslOptions(shader_model=hlsl.shader_model)
    return _without(structs.replace(options, hlsl=hlsl, compiler_args=own), compiler.ignores)


def _without(options: CompileOptions, names: tuple[str, ...]) -> CompileOptions:
    """Returns compile options with the named fields set back to their defaults."""
    return structs.replace(options, **{name: getattr(_DEFAULTS, name) for name in names})


def _stage_that_target_lacks(shader: Shader, target: str) -> Diagnostic | None:
    """Returns an error if the shader has a stage that the target cannot run, or else None.

    OpenGL and WebGPU have neither mesh shading nor ray tracing, and their modules have one entry point.
    """
    if TARGETS[target].language and len(shader.joined) > 1:
        return Diagnostic(
            f"a module for {target} has one entry point, and `one_module` would give it several; "
            f"a rule can set `one_module = false`, or {TARGETS[target].how_to_leave_out}"
        )
    for _, name in shader.all_entries if TARGETS[target].language else ():
        if name and STAGES[name].vulkan:
            feature = "mesh shading" if name in ("task", "mesh") else "ray tracing"
            return Diagnostic(
                f"{target} has no {feature} (the {name} stage); {TARGETS[target].how_to_leave_out}"
            )
    return None


def _source(unit: Unit, read: Read) -> bytes:
    """Returns the bytes of a unit's source file. Raises ShaderError if the file has gone."""
    if (text := read(unit.path)) is None:
        raise ShaderError("the file has gone", unit.path)
    return text


def stored(context: Context, compiled: Compiled) -> Binary:
    """Stores a compiler's output for the cache, passes its warnings on, and returns the digests."""
    context.warn(compiled.warnings)
    facts = compiled.facts and msgpack.encode(compiled.facts)
    others = compiled.declared, compiled.reflection, facts, compiled.pdb
    further = (context.store(data) if data else None for data in others)
    return Binary(context.store(compiled.spirv), len(compiled.spirv), *further)


class _SourceJob(Job[T], frozen=True):
    """The base of the jobs that run a compiler on one entry point and variant of a source file."""

    unit: Unit
    compiler: Compiler

    def files(self) -> Iterable[str]:
        """Returns the source file's path, so that its bytes are sent with the job."""
        return [self.unit.path]


class Compile(_SourceJob[Binary], frozen=True):
    """The job that compiles one entry point and variant of a source file into a module."""

    returns = Binary
    counted: bool = True
    """Whether a build lists it as a compile. False if it repeats one, for its messages or reflection."""

    def weight(self) -> int:
        """Returns a priority above that of any edit job, and a little higher unless this is plain GLSL."""
        is_quick = self.compiler == GLSLANG and not self.unit.options.library
        return _FIRST if is_quick else _FIRST + 1

    def activity(self) -> str:
        """Returns `COMPILING`, unless the job repeats a compile or only reads a prebuilt module."""
        return COMPILING if self.counted and self.compiler != BINARY else super().activity()

    def run(self, context: Context) -> Binary:
        """Compiles the unit, stores the module, and returns its digests. Raises ShaderError if it fails."""
        return stored(context, self.output(context.read))

    def output(self, read: Read) -> Compiled:
        """Returns the compiler's output with all its repairs. Raises ShaderError."""
        compiled, warnings = with_causes(self._compile, self.unit, read, self.compiler.missing_entry)
        return self.compiler.repaired(structs.replace(compiled, warnings=warnings))

    def _compile(self, unit: Unit, read: Read) -> tuple[Compiled, Sequence[Diagnostic]]:
        """Returns the compiler's output for a unit, and its warnings."""
        compiled = self.compiler.load().compile_unit(unit, _source(unit, read), read)
        by_argument = any(word.startswith("-gV") for word in unit.options.compiler_args.glslang)
        if self.compiler.is_repaired and (unit.options.debug == "source" or by_argument):
            from shader_assets.compilers.debug_info.mend import mended

            spirv = mended(compiled.spirv, unit, read, has_columns=self.compiler != HLSL_BY_SLANG)
            compiled = structs.replace(compiled, spirv=spirv)
        return compiled, compiled.warnings


class CompileTogether(Job[list[Binary | None]], frozen=True):
    """The job that compiles several entry points of one Slang file and variant, parsing the file once."""

    returns = list[Binary | None]
    units: tuple[Unit, ...]
    edited: bool
    """As `CompileShader.edited`."""

    def files(self) -> Iterable[str]:
        """Returns the path of the Slang file that the entry points share."""
        return [self.units[0].path]

    def weight(self) -> int:
        """Returns a priority above that of any edit, which grows with the number of entry points."""
        return _FIRST + len(self.units)

    def run(self, context: Context) -> list[Binary | None]:
        """Returns each entry point's stored module, or None for one that needs a `Compile` job of its own."""
        from shader_assets.compilers.slang.batches import compile_units

        _source(self.units[0], context.read)
        results = compile_units(self.units, context.read, edited=self.edited)
        return [stored(context, SLANG.repaired(compiled)) if compiled else None for compiled in results]


class FindSlangsCause(_SourceJob[Diagnostic | None], frozen=True):
    """The job that looks for the code on which Slang has crashed, or has had an internal error."""

    returns = Diagnostic | None
    error: str

    def run(self, context: Context) -> Diagnostic | None:
        """Returns an error that names the cause, or None."""
        from shader_assets.compilers.slang import failures

        return failures.cause(self.unit, context.read, self.error)


class Preprocess(_SourceJob[tuple[Digest | None, int]], frozen=True):
    """The job that preprocesses one variant, so that variants with equal code can share a compile."""

    returns = tuple[Digest | None, int]

    def weight(self) -> int:
        """Returns this job's priority: that of a job that compiles plain GLSL, and above any edit job's."""
        return _FIRST

    def run(self, context: Context) -> tuple[Digest | None, int]:
        """Stores the preprocessed code, and returns its digest and its length.

        Returns `(None, 0)` if only the source itself will compile right.
        """
        preprocess = self.compiler.load().preprocess
        code, warnings = with_causes(
            lambda unit, read: preprocess(unit, _source(unit, read), read), self.unit, context.read
        )
        context.warn(warnings)
        return (context.store(code), len(code)) if code else (None, 0)


class CompileCode(Job[Binary], frozen=True):
    """The job that compiles preprocessed code, which variants share if their defines make no difference."""

    returns = Binary
    code: Digest
    length: int
    unit: Unit
    """Without what only the preprocessor reads: the path, include folders and defines."""
    compiler: Compiler

    def blobs(self) -> Iterable[Digest]:
        """Returns the digest of the preprocessed code, so that it is sent with the job."""
        return [self.code]

    def weight(self) -> int:
        """Returns a priority between those of preprocessing and of edits, and higher for longer code."""
        return _FIRST // 2 + self.length

    def activity(self) -> str:
        """Returns `COMPILING`, so that a build lists this job as a compile."""
        return COMPILING

    def run(self, context: Context) -> Binary:
        """Compiles the preprocessed code, stores the module, and returns its digests."""
        compiler, code = self.compiler.load(), context.load(self.code)
        return stored(context, self.compiler.repaired(compiler.compile_code(self.unit, code)))


class DigestCode(_SourceJob[str], frozen=True):
    """The job that hashes a variant's code, to find variants that would compile to the same module."""

    returns = str

    def weight(self) -> int:
        """Returns a priority above that of a `Compile`, since compiles wait for these hashes."""
        return _FIRST + 2

    def run(self, context: Context) -> str:
        """Returns a hash that variants share if they compile alike, or "" if that cannot be told."""
        _source(self.unit, context.read)
        return self.compiler.load().code_digest(self.unit, context.read) or ""


class CompileShader(Recipe, frozen=True):
    """The recipe that compiles all entry points and variants of one shader."""

    unit: Unit
    """What the shader's modules have in common."""
    compiler: Compiler
    modules: Modules
    conditional: tuple[str, ...] = ()
    """The entry points inside `#if`, which some variants may lack."""
    edited: bool = False
    """Whether Slang's second module will be edited or joined, and so needs the entry point's code."""

    inferred: tuple[str, ...] = ()
    """The entry points that have no `[shader]` attribute, and may have been taken for one by mistake."""
    joined: Entries = ()
    """The entry points that each module has, with `one_module`."""

    def parts_of(self, name: ModuleName) -> list[ModuleName]:
        """Returns the compiles that a module is made from, each under a module's name.

        Usually that is just `name`. With `one_module` there is one for each entry point.
        """
        return [structs.replace(name, entry=entry) for entry, _ in self.joined] or [name]

    def unit_of(self, name: ModuleName) -> Unit:
        """Returns what to compile for one module: the shader's unit with its entry point and defines.

        For a module with several entry points, the name chooses one. By default that is the first.
        """
        stages = dict(self.joined or self.modules.entries)
        entry = name.entry if name.entry in stages else next(iter(stages))
        options = self.unit.options
        if name.axes:
            defines = sorted(dict(options.defines + name.axes).items())
            kept = tuple(define for define in defines if define[0] not in name.undefined)
            options = structs.replace(options, defines=kept)
        return structs.replace(self.unit, entry=entry, stage=stages[entry], options=options)

    async def make(self, work: Work) -> RecipeResult:
        """Compiles the shader's modules, and returns a list of `CompiledModule` as the step's value.

        An entry point that `#if` removes from a variant is left out. Raises ShaderError if any other module
        fails.
        """
        if self.compiler.tool == "slangc" and not self.unit.program:
            # Here a download shows its progress, and has no timeout. Each job says so if it has failed.
            with contextlib.suppress(ToolchainError):
                install.slang_library()
        names = [part for name in self.modules for part in self.parts_of(name)]
        units = list(map(self.unit_of, names))
        # A program has its own preprocessor, and debug information holds the source as it was written.
        needs_source = self.unit.program or self.unit.options.debug
        if self.compiler.preprocesses and names[0].variant is not None and not needs_source:
            results = await self._compile_preprocessed(work, units)
        elif self.compiler.has_code_digest and len(units) > len(self.joined or self.modules.entries):
            results = await self._compile_by_digest(work, units)
        elif self.compiler == SLANG:
            results = await self._compile_together(work, units)
        else:
            results = await self._compile_each(work, units)
        everything = dict(zip(names, results, strict=True))
        kept = {name: result for name, result in everything.items() if not self._is_left_out(name, result)}
        done = kept or everything
        try:
            binaries = work.report(list(done.values()), [name.traits for name in done])
        except ShaderError:
            failed = [name for name in done if not done[name].value]
            hints = list(_target_hints(map(self.unit_of, failed)))
            if all(name.entry in self.inferred and name.entry != "main" for name in failed):
                text = f"{failed[0].entry} has no [shader]; if it is no entry point, {_NO_ENTRY}"
                hints.append(Diagnostic(text, level="note"))
            raise ShaderError(hints) from None
        modules = [CompiledModule(*pair) for pair in zip(done, binaries, strict=True)]
        times, has_all = [result.seconds for result in done.values()], len(modules) == len(names)
        if self.joined:
            from shader_assets.steps.one_module import joined_modules

            modules, times = await joined_modules(work, self, modules, times)
        # An axis may also decide which entry points there are, or be meant for SPIR-V alone.
        if len(modules) > 1 and has_all and not self.modules.only and not TARGETS[self.unit.target].is_dxil:
            work.diagnostics += idle_axes.warnings(modules)
        return RecipeResult(modules, version=version_of([m.binary.spirv for m in modules]), times=times)

    async def _compile_each(self, work: Work, units: Sequence[Unit]) -> list[FinishedJob[Binary]]:
        """Compiles each unit in a job of its own, and returns the finished jobs in the units' order.

        Asked to keep unused declarations, the built-in Slang crashes on some valid shaders. A compile that
        does so twice in a row is tried without them. One that is killed just fails.
        """
        done = await work.attempt([Compile(unit, self.compiler) for unit in units])
        if all(result.value and not result.diagnostics for result in done):
            return done
        is_built_in_slang = self.compiler.tool == "slangc" and not self.unit.program
        crashed = [index for index, result in enumerate(done) if result.crashed and is_built_in_slang]
        for declared in (True, False):
            jobs = [Compile(structs.replace(units[at], declared=declared), self.compiler) for at in crashed]
            again = dict(zip(crashed, await work.attempt(jobs), strict=True))
            crashed = [index for index, result in again.items() if result.crashed]
            for index, result in again.items():
                done[index] = result
        for index, result in enumerate(done if self.compiler.tool == "slangc" else ()):
            if error := next((m.text for m in result.diagnostics if _SLANG_FAILED.search(m.text)), None):
                (found,) = await work.attempt([FindSlangsCause(units[index], self.compiler, error)])
                done[index] = structs.replace(result, diagnostics=(found.value,)) if found.value else result
        return [_with_advice(result, self.compiler.advice) for result in done]

    async def _compile_together(self, work: Work, units: Sequence[Unit]) -> list[FinishedJob[Binary]]:
        """Compiles Slang entry points in batches that parse each variant once.

        Returns a result for each unit. After any message or crash, the entry points concerned are compiled
        one by one.
        """
        fit = (unit for unit in units if unit.entry not in self.conditional and _can_compile_together(unit))
        jobs = [
            CompileTogether(batch, self.edited)
            for group in grouped(fit, lambda unit: unit.options).values()
            for batch in _batches(group)
        ]
        done, results = await work.attempt(jobs), dict[Unit, FinishedJob[Binary]]()
        for job, batch in zip(jobs, done, strict=True):
            for unit, binary in zip(job.units, batch.value or (), strict=False):
                if binary:
                    results[unit] = FinishedJob(binary, (), batch.seconds / len(job.units))
                    work.ran += [COMPILING] * batch.ran
        left = [unit for unit in units if unit not in results]
        results.update(zip(left, await self._compile_each(work, left), strict=True))
        return [results[unit] for unit in units]

    async def _compile_by_digest(self, work: Work, units: Sequence[Unit]) -> list[FinishedJob[Binary]]:
        """Groups variants by a hash of their code, and compiles one of each group.

        Returns a result for each unit, which the members of a group share.
        """
        shared = {entry for entry, count in Counter(unit.entry for unit in units).items() if count > 1}
        varied = [unit for unit in units if unit.entry in shared]
        done = await work.attempt([DigestCode(unit, self.compiler) for unit in varied])
        digests = {unit: result.value for unit, result in zip(varied, done, strict=True)}
        groups = list(grouped(units, lambda unit: (unit.entry, digests.get(unit) or unit)).values())
        compiled = await self._compile_each(work, [group[0] for group in groups])
        results = {unit: result for group, result in zip(groups, compiled, strict=True) for unit in group}
        return [results[unit] for unit in units]

    async def _compile_preprocessed(self, work: Work, units: Sequence[Unit]) -> list[FinishedJob[Binary]]:
        """Preprocesses every variant, and compiles each distinct text once.

        Returns a result for each unit.
        """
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
        with_messages = [
            job for job, finished in compiled.items() if finished.diagnostics and isinstance(job, CompileCode)
        ]
        again = await work.attempt([Compile(examples[job], compiler, counted=False) for job in with_messages])
        for job, finished in zip(with_messages, again, strict=True):
            if finished.diagnostics:
                compiled[job] = structs.replace(compiled[job], diagnostics=finished.diagnostics)

        def result(unit: Unit) -> FinishedJob[Binary]:
            """Returns one unit's module, with the messages and times of its preprocessing and its compile."""
            first = preprocessed[unit]
            second = compiled[jobs[unit]] if unit in jobs else FinishedJob(None, (), 0)
            messages = first.diagnostics + second.diagnostics
            return FinishedJob(second.value, messages, first.seconds + second.seconds)

        return list(map(result, units))

    def _is_left_out(self, name: ModuleName, done: FinishedJob[Binary]) -> bool:
        """Returns whether a compile failed only because `#if` removes its entry point from this variant."""
        if not (name.entry in self.conditional and (missing := self.compiler.missing_entry)):
            return False
        errors = [message.text for message in done.diagnostics if message.level == "error"]
        return any(text.startswith(missing) for text in errors) and all(
            text.startswith(missing) or any(f"'{part}'" in text for part in name.entry.split("."))
            for text in errors
        )


def _batches(units: Sequence[Unit]) -> list[tuple[Unit, ...]]:
    """Returns the entry points of one Slang file and variant, divided among jobs."""
    size = max(_ENTRIES_IN_A_JOB, -(-len(units) // _JOBS_FOR_A_FILE))
    return [tuple(units[start : start + size]) for start in range(0, len(units), size)]


def _can_compile_together(unit: Unit) -> bool:
    """Returns whether a Slang entry point may be compiled in one batch with others of its file."""
    # Debug information holds the command line, and the user's own arguments may be about one entry point.
    options = unit.options
    return bool(unit.entry) and not (
        unit.program or options.library or options.debug or options.compiler_args.slang
    )


def _with_advice(done: FinishedJob[Binary], advice: str | None) -> FinishedJob[Binary]:
    """Returns a finished compile with `advice` added to its first error, if there are both.

    An error about a missing file gets the advice for that instead, since another compiler would not help.
    """
    first = next((message for message in done.diagnostics if message.level == "error"), None)
    if first and _NOT_FOUND.search(first.text):
        advice = IF_NOT_FOUND
    if first is None or advice is None:
        return done
    advised = structs.replace(first, text=f"{first.text.rstrip('.')}; {advice}")
    messages = tuple(advised if message is first else message for message in done.diagnostics)
    return structs.replace(done, diagnostics=messages)


def _target_hints(failed: Iterable[Unit]) -> Iterator[Diagnostic]:
    """Yields a note for each failed unit whose stage needs a later Vulkan version than its target has."""
    for unit in (unit for unit in failed if not TARGETS[unit.target].is_dxil):
        if unit.stage and (needed := STAGES[unit.stage].vulkan) > TARGETS[unit.target].vulkan:
            text = f"{unit.stage} shaders need vulkan1.{needed} or later; a rule can set their `targets`"
            yield Diagnostic(text, level="note")
