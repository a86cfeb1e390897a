"""Compiles several entry points of a Slang file from one type check, each to the bytes it would have alone.

Slang does not say which entry point a message is about. So this gives up wherever there is a message, and
`compiler.compile_unit` then has the last word.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from shader_assets.compilers.slang import compiler, imports, reflection_json
from shader_assets.compilers.slang.api import Checked, Output
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import ShaderError
from shader_assets.layout.declared import with_unused_declarations
from shader_assets.layout.facts import ENTRY_PARAMETERS
from shader_assets.layout.model import Layout
from shader_assets.layout.reflect import reflect
from shader_assets.source.directives import parse
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.text import Read, clean
from shader_assets.spirv.module import Module, capabilities_and_extensions

_PLAIN_STAGES = ("vertex", "fragment", "compute")
_VARYING = {"varyingInput", "varyingOutput"}


def compile_units(units: Sequence[Unit], read: Read, *, edited: bool) -> list[Compiled | None]:
    """Compiles units that differ only in entry point and stage, and returns None for any to compile alone.

    Unless edits will be applied (`edited`), the module with the unused declarations may lack the entry
    point's code.
    """
    files = dict[str, bytes]()
    read = compiler.reader(read, files)
    with imports.check(units, read) as checked:
        if (
            not checked
            or checked.is_generic()
            or _takes_pointers(checked)
            or _may_call_each_other(units, files)
        ):
            return [None] * len(units)
        outputs = list(_outputs(checked, units, edited))
    return [_finished(unit, output, files, read) for unit, output in zip(units, outputs, strict=True)]


def _takes_pointers(checked: Checked) -> bool:
    """Returns whether any of a checked file's parameters is or holds a pointer.

    The second link crashes on many such files, and would then cost a worker here and another alone.
    """
    return b'"kind": "pointer"' in (checked.reflection() or b"")


def _may_call_each_other(units: Sequence[Unit], files: Mapping[str, bytes]) -> bool:
    """Returns whether one of several entry points is named more than once in `files`, as by a call.

    A function compiles differently once it is an entry point too.
    """
    if len(units) == 1:
        return False
    code = "\n".join(
        parse(clean(text, path)).code for path, text in files.items() if not path.endswith(COMPILED_MODULE)
    )
    uses = Counter(re.findall(r"\w+", code))
    return any(uses[(unit.entry or "").rpartition(".")[2]] != 1 for unit in units)


def _outputs(checked: Checked, units: Sequence[Unit], edited: bool) -> Iterator[Output | None]:
    """Yields Slang's output for each unit's entry point in a checked file, or None on any message.

    `edited` says that edits will be applied, so the module with the unused declarations must have the entry
    point's code too.
    """

    @cache
    def shared() -> tuple[bytes, Layout] | None:
        """Returns the module that has only the file's globals, and its layout, or None if Slang fails."""
        return (code, reflect(Module.parse(code))) if (code := checked.globals()) else None

    for index, unit in enumerate(units):
        output = checked.link_entry(index)
        if output.log or not (output.code and output.reflection):
            yield None
            continue
        has_pointers = "PhysicalStorageBufferAddresses" in capabilities_and_extensions(output.code)[0]
        # What a pointer leads to is read from the code.
        needs_code = edited or has_pointers or unit.stage not in _PLAIN_STAGES
        declared = None if needs_code else _globals_if_enough(output.code, output.reflection, shared)
        reflection = output.reflection if compiler.has_semantics(unit) else None
        yield Output(output.code, "", declared or checked.declared(index), reflection)


def _globals_if_enough(
    spirv: bytes, reflection: bytes, shared: Callable[[], tuple[bytes, Layout] | None]
) -> bytes | None:
    """Returns the file's globals' module if it can serve as an entry point's module of unused declarations.

    That spares a second link. The result is None if that link might add something, such as an unused input.
    `spirv` and `reflection` are the entry point's, and `shared` gives the globals' module and its layout.
    """
    report = reflection_json.decode(reflection)
    # An entry point's own resources are not among the globals, and global inputs depend on the stage.
    own = _kinds(report.entry_points[0].parameters) - _VARYING
    if own - {"uniform"} or _kinds(report.parameters) & _VARYING:
        return None
    real = reflect(Module.parse(spirv))
    entry = real.entry_points[0]
    kept = {("input", variable.name) for variable in entry.inputs}
    kept |= {("output", variable.name) for variable in entry.outputs}
    if any((variable.direction, variable.name) not in kept for variable in reflection_json.varyings(report)):
        return None
    if own and not any(block.name == ENTRY_PARAMETERS for block in real.push_constants):
        return None
    if not (found := shared()):
        return None
    code, layout = found
    both = with_unused_declarations(real, layout)
    agrees = (
        all(descriptor in both.descriptors for descriptor in real.descriptors)
        and all(block in both.push_constants for block in real.push_constants)
        and all(constant in both.spec_constants for constant in real.spec_constants)
    )
    return code if agrees else None


def _kinds(variables: Iterable[reflection_json.Variable]) -> set[str]:
    """Returns the kinds of binding of variables in Slang's reflection, such as `uniform`."""
    bindings = (binding for variable in variables for binding in (variable.binding, *variable.bindings))
    return {binding.kind for binding in bindings if binding.kind}


def _finished(unit: Unit, output: Output | None, files: Mapping[str, bytes], read: Read) -> Compiled | None:
    """Returns one entry point's output repaired and with its facts, or None if it is to be compiled alone."""
    if output is None:
        return None
    try:
        result = compiler.from_output(unit, output, compiler.arguments(unit), unit.path, files, read)
        return (
            None if result.warnings or not result.declared else compiler.with_facts(unit, result, files, read)
        )
    except ShaderError:
        return None
