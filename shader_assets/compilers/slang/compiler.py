"""Compiles Slang to SPIR-V, with Slang's library or with a slangc that the user names.

HLSL by Slang builds on this.
"""

import contextlib
import dataclasses
import posixpath
import re
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from shader_assets.compilers import programs, source_facts
from shader_assets.compilers.capabilities import without_surplus
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.slang import api, bare, precompiled, reflection_json, repairs, slangc
from shader_assets.compilers.slang.attempt import Attempt, Run, reading_code
from shader_assets.compilers.slang.lost_marks import with_all_marks
from shader_assets.compilers.slang.messages import MACHINE_READABLE, diagnostics
from shader_assets.compilers.slang.refusals import refuse_faults
from shader_assets.compilers.slang.second_compile import mended
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.model import Layout
from shader_assets.layout.reflect import reflect
from shader_assets.source.declarations import members
from shader_assets.source.directives import Source, parse
from shader_assets.source.includes import COMPILED_MODULE, candidates, find
from shader_assets.source.text import Read, clean
from shader_assets.spirv.module import Module, capabilities_and_extensions
from shader_assets.spirv.target import RAY_TRACING, STAGES, TARGETS

# Validation for the target settles whether the profile was "implicitly upgraded" or is "too old".
_QUIET = ["-Wno-41012", "-Wno-50011"]
CANNOT_LIST = (
    "Slang compiles this shader, but fails when asked to keep its unused declarations, which the manifest "
    "must list. It is known to fail on arrays of `ByteAddressBuffer`, and on pointers in uniform blocks"
)
_HIDDEN_BACKSLASH = re.compile(rb"\\(?<=[\x80-\xff]\\)\r?\n")


def arguments(unit: Unit, main: str | None = None, language: str | None = None) -> list[str]:
    """Returns slangc's arguments for a unit, without the one that names the output.

    The library takes the same. `main` is a file to start from that includes the unit's, and `language`
    replaces the unit's. For Direct3D they ask for HLSL text.
    """
    words = ["-lang", language or unit.language, main or unit.argument(), "-target"]
    if TARGETS[unit.target].is_dxil:
        model = unit.options.hlsl.shader_model
        kind = "sm" if unit.entry or model < "6.3" else "lib"  # Older models have no profile for a library.
        words += ["hlsl", "-profile", f"{kind}_{model.replace('.', '_')}"]
        words += ["-whole-program"] * (not unit.entry)
    else:
        words += ["spirv", "-profile", f"spirv_1_{TARGETS[unit.target].spirv}"]
    words += ["-matrix-layout-column-major", *entry_arguments(unit)]
    words += [word for name in unit.exports for word in ("-entry", name)]
    if unit.options.debug:
        words.append("-g2")
    if unit.options.scalar_layout:
        words.append("-fvk-use-scalar-layout")
    if unit.options.entry_name == "source":
        words.append("-fvk-use-entrypoint-name")
    refuse_redefinitions(unit, unit.options.compiler_args.slang)
    words += unit.options.compiler_args.slang
    return [*words, *unit.search_and_defines(), *_QUIET, MACHINE_READABLE]


def entry_arguments(unit: Unit) -> list[str]:
    """Returns the `-entry` and `-stage` arguments for a unit, as far as it has an entry point and a stage."""
    stage = ["-stage", STAGES[unit.stage].slang] if unit.stage else []
    return ["-entry", unit.entry, *stage] if unit.entry else []


def swallowed_lines(files: Mapping[str, bytes]) -> Iterator[Diagnostic]:
    """Yields a warning for each `//` comment that runs on because its last byte is that of a backslash.

    glslang warns of these itself, and Slang does not.
    """
    for path, data in files.items():
        for match in _HIDDEN_BACKSLASH.finditer(data):
            before = match.string[: match.start()]
            if b"//" in before.rpartition(b"\n")[2]:
                text = "the comment's last byte is a backslash, as in Shift-JIS, so it takes in the next line"
                yield Diagnostic(text, path, before.count(b"\n") + 1, "warning")


def refuse_library(unit: Unit) -> None:
    """Raises ShaderError if the unit is to be a SPIR-V library, which Slang cannot write."""
    if unit.options.library:
        raise ShaderError("Slang cannot write a SPIR-V library; `library` needs GLSL, or HLSL with a DXC")


def reader(read: Read, files: dict[str, bytes]) -> Read:
    """Returns a `Read` that repairs the matrix order of arrays, and keeps each file's bytes in `files`."""
    return partial(programs.read_and_keep, partial(repairs.with_matrix_order_in_types, read), files)


def has_semantics(unit: Unit) -> bool:
    """Returns whether the unit's stage may have inputs and outputs with semantics.

    Finding them takes Slang's reflection.
    """
    return unit.stage not in ("compute", "task", *RAY_TRACING)


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    """Compiles a Slang file's entry point, and adds the facts that only its source states.

    Raises ShaderError.
    """
    refuse_library(unit)
    words, files = arguments(unit), dict[str, bytes]()
    read = reader(read, files)
    if unit.reflection or (has_semantics(unit) and unit.program):
        result = _with_reflection(unit, words, read)
    else:
        result = compiled(unit, words, read, unit.path, reflection=has_semantics(unit))
    if not result.declared:
        declared = _declared_by_bare_source(unit, result.spirv, dict(files), read)
        result = structs.replace(result, declared=declared)
    return with_facts(unit, result, files, read)


def _declared_by_bare_source(unit: Unit, spirv: bytes, files: Mapping[str, bytes], read: Read) -> bytes:
    """Returns the module that keeps the unused declarations, made from the source without its code.

    `spirv` is the real module, and `files` are those that it was compiled from. Raises ShaderError if Slang
    fails again, or if the two modules disagree.
    """
    texts = {path: bare.without_code(code) for path, code in code_of_modules(unit, files, read).items()}
    block = "vk::shader_record" if unit.stage in RAY_TRACING else "vk::push_constant"
    moved = {
        path: bare.with_global_uniforms(text, unit.entry or "main", block) for path, text in texts.items()
    }
    real, words = reflect(Module.parse(spirv)), [*arguments(unit), *repairs.KEEP_DECLARED]
    if "PhysicalStorageBufferAddresses" in real.capabilities:
        words.append("-g2")  # Without it Slang crashes on some push constants that hold a pointer.
    # Where Slang has not crashed, the entry point's parameters may be able to stay.
    for given in (texts, moved) if unit.declared else (moved,):
        declared = runner(unit)(words, reading_code(given, files, read))[0]
        if declared and _agree(real, reflect(Module.parse(declared))):
            return declared
    raise ShaderError(CANNOT_LIST)


def modules_of_all(units: Sequence[Unit], read: Read, *, has_pointers: bool) -> list[bytes]:
    """Returns modules with the bindings that Slang gives when it compiles several entry points together.

    The first has all declarations, and no code. Then comes Slang's own module, unless that fails: only
    code brings in the descriptor heap. Raises ShaderError.
    """
    first, files = units[0], dict[str, bytes]()
    read, others = reader(read, files), [word for unit in units[1:] for word in entry_arguments(unit)]
    words = [*arguments(first), *others, "-fvk-use-entrypoint-name"]
    whole = runner(first)([*words, "-O0"], read)[0]  # It also finds the imports.
    texts = {path: bare.without_code(code) for path, code in code_of_modules(first, files, read).items()}
    words += [*repairs.KEEP_DECLARED, *["-g2"] * has_pointers]
    if not (declared := runner(first)(words, reading_code(texts, files, read))[0]):
        raise ShaderError(CANNOT_LIST)
    return [declared, whole] if whole else [declared]


def _agree(real: Layout, declared: Layout) -> bool:
    """Returns whether a module of all declarations puts everything where the real module has it."""
    places = {descriptor.name: (descriptor.set, descriptor.binding) for descriptor in declared.descriptors}
    sizes = {block.name: block.size for block in declared.push_constants}
    ours, theirs = (
        {(variable.name, variable.location) for variable in (*entry.inputs, *entry.outputs)}
        for entry in (real.entry_points[0], declared.entry_points[0])
    )
    return (
        all(places.get(d.name, place := (d.set, d.binding)) == place for d in real.descriptors)
        and all(sizes.get(block.name) == block.size for block in real.push_constants)
        and ours <= theirs
    )


def with_facts(unit: Unit, result: Compiled, files: Mapping[str, bytes], read: Read) -> Compiled:
    """Returns a compiled unit with its bit fields and semantics, and each `SV_TargetN` moved to location N.

    `files` are those that the compile read. Slang's reflection is kept only if the unit asks for it.
    """
    variables = (
        reflection_json.varyings(reflection_json.decode(result.reflection)) if result.reflection else []
    )
    stand_ins = [precompiled.stand_in(data) for path, data in files.items() if path.endswith(COMPILED_MODULE)]
    code, texts = "", "\n".join([*(data.decode("latin-1") for data in files.values()), *stand_ins])
    if (
        any(repairs.BIT_FIELDS.encode() in module for module in (result.spirv, result.declared or b""))
        or (variables and source_facts.may_have_locations(texts))
        or source_facts.may_have_resource_facts(texts)
    ):
        code = "\n".join(code_of_modules(unit, files, read).values())
    found = members(code)
    stated = set(source_facts.located(found, unit.entry))
    located = [variable for variable in variables if _is_located(variable, stated)]
    if locations := repairs.misplaced_targets(variables, located):
        if unit.reflection:
            raise ShaderError(
                "Slang's reflection misplaces `SV_TargetN`; give each render target a `vk::location`"
            )
        declared = result.declared and repairs.with_locations(result.declared, locations)
        result = structs.replace(
            result, spirv=repairs.with_locations(result.spirv, locations), declared=declared
        )
    semantics = {
        f"{variable.direction} {variable.name}": source_facts.semantic(variable.semantic, variable in located)
        for variable in variables
        if variable.semantic
    }
    facts = SourceFacts(source_facts.bit_fields(found, by_dxc=False), semantics)
    facts = source_facts.with_resource_facts(facts, unit, "\n".join([*stand_ins, code]))
    return structs.replace(result, facts=facts, reflection=result.reflection if unit.reflection else None)


def _is_located(variable: reflection_json.Varying, stated: Container[tuple[str, str]]) -> bool:
    """Returns whether an input or output has a `vk::location`, its own or that of a struct around it.

    `stated` has the direction and name of each variable with that attribute.
    """
    parts = variable.name.removeprefix("entryPointParam_").split(".")
    return any((variable.direction, part) in stated for part in parts)


def code_of_modules(unit: Unit, files: Mapping[str, bytes], read: Read) -> dict[str, str]:
    """Returns the preprocessed code of a unit and of each module among `files`, by path.

    `files` are those that the unit read. A module sees none of its importer's macros, so each is preprocessed
    by itself.
    """
    texts = {path: clean(text, path) for path, text in files.items() if not path.endswith(COMPILED_MODULE)}
    included = {
        place
        for path, text in texts.items()
        for include in parse(text).includes
        for place in candidates(include.names[0], [path], unit.options.include)
    }
    code = {}
    for module in (
        structs.replace(unit, path=path) for path in texts if path == unit.path or path not in included
    ):
        with contextlib.suppress(ShaderError):  # A header that a macro names may not stand by itself.
            code[module.path] = preprocessed(module, arguments(module), read).decode(errors="replace")
    return code


def runner(unit: Unit) -> Run:
    """Returns the function that runs Slang for a unit: the slangc that the user names, or the library."""
    return partial(slangc.run, unit) if unit.program else api.run


def _with_reflection(unit: Unit, words: Sequence[str], read: Read) -> Compiled:
    """Compiles a unit, and adds the reflection that slangc's `-reflection-json` writes.

    `words` are Slang's command-line arguments for the unit. Raises ShaderError.
    """
    with tempfile.TemporaryDirectory() as folder:
        # Slang's API has reflection JSON too, but only this option says which bindings are used.
        report = Path(folder, "reflection.json")
        further = ["-reflection-json", str(report)]
        if unit.program:
            result = compiled(unit, words, read, unit.path, further)
        else:
            # With that option the library crashes on any error, so the source is first compiled without it.
            result = compiled(unit, words, read, unit.path)
            # Without an output file, which the library does not write, no binding is marked as unused.
            api.run([*words, *further, "-o", f"{folder}/module.spv"], read)
        if not report.exists():
            raise ShaderError("Slang gave no reflection")
        return structs.replace(result, reflection=report.read_bytes())


def preprocessed(unit: Unit, words: Sequence[str], read: Read) -> bytes:
    """Returns the text that Slang's preprocessor gives for the arguments `words`. Raises ShaderError."""
    text, log = slangc.preprocess(unit, words, read) if unit.program else api.preprocess(words, read)
    found = diagnostics(log)
    # With -E Slang reports success even after an error.
    if text is None or any(diagnostic.level == "error" for diagnostic in found):
        raise programs.failure(programs.with_include_chains(unit, found, read), log)
    return text


def whole_code(unit: Unit, read: Read) -> bytes:
    """Returns the preprocessed code of a unit and of the files that it takes in with `__include`.

    Each is preprocessed by itself. Raises ShaderError.
    """
    texts = []
    for path in (paths := [unit.path]):
        part = structs.replace(unit, path=path)
        texts.append(preprocessed(part, arguments(part), read))
        for statement in Source(texts[-1].decode(errors="replace")).having("__include"):
            if not (found := find(statement.names, [posixpath.dirname(path), *unit.options.include], read)):
                raise ShaderError(f"cannot find {statement.names[0]}, which `__include` names", path)
            if found not in paths:
                paths.append(found)
    return b"\n".join(texts)


def compiled(
    unit: Unit,
    words: Sequence[str],
    read: Read,
    main: str,
    further: Sequence[str] = (),
    *,
    reflection: bool = False,
) -> Compiled:
    """Runs Slang with the arguments `words`, and returns the repaired modules and the warnings.

    Raises ShaderError. `main` is the file that `words` start from. `further` arguments do not apply to the
    second module, which keeps the unused declarations. Only the library heeds `reflection`.
    """
    files = dict[str, bytes]()
    read = partial(programs.read_and_keep, read, files)
    run = runner(unit)
    if not unit.program:
        output = api.compile_request([*words, *further], read, declared=unit.declared, reflection=reflection)
    else:
        spirv, log = run([*words, *further], read)
        declared = run([*words, *repairs.KEEP_DECLARED], read)[0] if spirv and unit.declared else None
        output = api.Output(spirv, log, declared)
    return from_output(unit, output, words, main, files, read)


def from_output(
    unit: Unit,
    output: api.Output,
    words: Sequence[str],
    main: str,
    files: Mapping[str, bytes],
    read: Read,
) -> Compiled:
    """Returns Slang's output with its modules repaired and its log turned into diagnostics.

    Raises ShaderError. `words` were the arguments, `main` is the file that they start from, and `files` are
    those that were read.
    """
    spirv, log, declared, report = structs.astuple(output)
    if spirv and unit.declared and not declared:
        declared = repairs.declared_with_raw_buffers(runner(unit), words, main, read)
    found = messages_of(unit, output, files, read)
    assert spirv
    files = dict(files)
    code = partial(code_of_modules, structs.replace(unit, path=main), files, read)
    attempt = Attempt(unit, words, files, log, read, runner(unit), code)
    refuse_faults(attempt, spirv)
    spirv = with_all_marks(mended(attempt, spirv), attempt, partial(_mended_from, attempt))
    found = tuple(warning for warning in found if repairs.BIT_FIELDS not in warning.text)  # Mended by now.
    if unit.options.debug == "source":
        spirv = _without_needs_of_debugging(attempt, spirv)
    if TARGETS[unit.target].spirv == 0:
        spirv = repairs.with_needed_extensions(spirv)
    return Compiled(repairs.without_offsets_in_varyings(spirv), found, declared, report)


def messages_of(
    unit: Unit, output: api.Output, files: Mapping[str, bytes], read: Read
) -> tuple[Diagnostic, ...]:
    """Returns the warnings of a compile that has read `files`. Raises ShaderError if it gave no code."""
    found = programs.with_include_chains(unit, [*swallowed_lines(files), *diagnostics(output.log)], read)
    if output.code is None:
        # A syntax error often makes Slang warn about the words before it, so the error goes first.
        first = next((index for index, diagnostic in enumerate(found) if diagnostic.level == "error"), 0)
        raise programs.failure(found[first:] + found[:first], output.log)
    return found


def _without_needs_of_debugging(attempt: Attempt, spirv: bytes) -> bytes:
    """Returns a module without the capabilities that `-g2` declares for inputs that the code never reads."""
    if not (special := set(capabilities_and_extensions(spirv)[0]) - {"Shader"}):
        return spirv
    plain = dataclasses.replace(attempt, words=[word for word in attempt.words if word != "-g2"]).compile()
    return without_surplus(spirv, special.difference(capabilities_and_extensions(plain or spirv)[0]))


def _mended_from(attempt: Attempt, read: Read) -> bytes | None:
    """Compiles a shader again from the files that `read` gives, and returns the repaired module, or None."""
    attempt = dataclasses.replace(attempt, read=read)
    return (spirv := attempt.compile()) and mended(attempt, spirv)
