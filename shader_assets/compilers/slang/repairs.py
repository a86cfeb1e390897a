"""Works around the faults of Slang 2026.12, by changing its sources and the modules that it gives."""

import re
import tempfile
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from shader_assets.compilers.slang import reflection_json
from shader_assets.compilers.slang.attempt import Attempt, Run
from shader_assets.compilers.slang.reflection_json import Reflection, Type, Varying
from shader_assets.errors import ShaderError
from shader_assets.source.directives import parse
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.text import Read, clean, narrowed
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import rename_entry_point, require_extension
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ARRAYS
from shader_assets.spirv.module import Instruction, Module

BIT_FIELDS = "$bit_field_backing"
"""Starts the name of a member that holds bit fields."""
KEEP_DECLARED = ("-preserve-params", "-O0")
_LAID_OUT = (
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.PushConstant,
    StorageClass.PhysicalStorageBuffer,
    StorageClass.ShaderRecordBufferKHR,
)
_READER = "shader_assets_read_raw_buffers"
_ORDERED_ARRAY = re.compile(
    rb"\b(?P<order>row|column)_major\b(?P<modifiers>(?:\s+(?:const|uniform|static))*\s+)"
    rb"(?:(?P<scalar>\w+)(?P<rows>[1-4])x(?P<columns>[1-4])\b)?(?=[^;(){}=]*(?<!\[)\[(?!\[))"
)


def _reflection(run: Run, arguments: Sequence[str], read: Read) -> Reflection:
    """Returns Slang's reflection for a compile with these arguments, which is empty if the compile fails."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "reflection.json")
        run([*arguments, "-reflection-json", str(report)], read)
        return reflection_json.decode(report.read_bytes()) if report.exists() else Reflection(())


def _raw_buffers(expression: str, kind: Type) -> Iterator[str]:
    """Yields the source expression of each ByteAddressBuffer in the value `expression` of the type `kind`."""
    if kind.base_shape == "byteAddressBuffer":
        yield expression
    elif kind.element_type and kind.kind != "array":
        yield from _raw_buffers(expression, kind.element_type)
    for field in kind.fields:
        yield from _raw_buffers(f"{expression}.{field.name}", field.type)


def declared_with_raw_buffers(run: Run, arguments: Sequence[str], path: str, read: Read) -> bytes | None:
    """Returns the module that keeps the unused declarations, for a source with an unread ByteAddressBuffer.

    Slang's `-preserve-params` aborts on such a buffer, so this adds to the file at `path` an entry point that
    reads them all, and takes that out of the module again. Slang also aborts on any array of them, for which
    there is no way round: then the result is None.
    """
    parameters = _reflection(run, arguments, read).parameters
    loads = "".join(
        f" + {name}.Load(0)"
        for parameter in parameters
        for name in _raw_buffers(parameter.name, parameter.type)
    )
    reader = f"""
        groupshared uint {_READER}_sum;
        [numthreads(1, 1, 1)] void {_READER}() {{ {_READER}_sum = 0{loads}; }}
    """

    def with_reader(name: str) -> bytes | None:
        """Returns a file's bytes, for the main file with the added entry point at its end."""
        return (read(name) or b"") + reader.encode() if name == path else read(name)

    extra = ["-entry", _READER, "-stage", "compute", "-fvk-use-entrypoint-name", *KEEP_DECLARED]
    if (spirv := run([*arguments, *extra], with_reader)[0]) is None:
        return None
    module = Module.parse(spirv)
    added = next(entry for entry in module.entry_points if entry.string(2) == _READER)
    module.entry_points.remove(added)
    module.execution_modes = [mode for mode in module.execution_modes if mode.words[0] != added.words[1]]
    rename_entry_point(module.entry_points[0], "main")
    return module.to_bytes()


def with_needed_extensions(spirv: bytes) -> bytes:
    """Returns a SPIR-V 1.0 module with the extensions that its capabilities need, such as DrawParameters.

    Slang omits them.
    """
    module = Module.parse(spirv)
    for capability in module.capabilities:
        require_extension(module, grammar.KINDS["Capability"][capability.words[0]].extensions)
    return module.to_bytes()


def without_offsets_in_varyings(spirv: bytes) -> bytes:
    """Returns a module without the `Offset` that Slang gives a matrix that passes between stages.

    Vulkan forbids that. Slang wraps such a matrix in a struct. A wrapper that a buffer
    uses too is left alone.
    """
    if b"_MatrixStorage" not in spirv:
        return spirv
    editor = Editor(Module.parse(spirv))

    def held_in(*classes: int) -> set[int]:
        """Returns the ids of the types that pointers of these storage classes lead to, at any depth."""
        pointers = (i for i in editor.module.globals if i.op == Op.TypePointer and i.words[1] in classes)
        found = [pointer.words[2] for pointer in pointers]
        for type_id in found:
            if (kind := editor.definitions[type_id]).op in (Op.TypeStruct, *ARRAYS):
                found += set(kind.words[1:] if kind.op == Op.TypeStruct else kind.words[1:2]).difference(
                    found
                )
        return set(found)

    in_varyings = held_in(StorageClass.Input, StorageClass.Output) - held_in(*_LAID_OUT)
    wrappers = [
        type_id for type_id in in_varyings if editor.names.get(type_id, "").startswith("_MatrixStorage")
    ]
    for wrapper in wrappers:
        editor.undecorate(wrapper, Decoration.Offset, member=0)
    return editor.finish() if wrappers else spirv


def with_matrix_order_in_types(read: Read, path: str) -> bytes | None:
    """Returns a file through `read`, with an array's `row_major` or `column_major` moved into its type.

    Slang ignores those keywords on an array, and heeds an order that is part of a type. UTF-16 becomes UTF-8.
    Raises ShaderError if the elements' type is not spelled like `float4x4`.
    """
    if (data := read(path)) is not None:
        data = narrowed(data)
    if data is None or b"_major" not in data or path.endswith(COMPILED_MODULE):
        return data

    def in_type(match: re.Match[bytes]) -> bytes:
        """Returns an array's `matrix<...>` type with its order, or the match itself if it has no matrix."""
        if not match["scalar"]:
            return match[0]
        order = b"1" if match["order"] == b"row" else b"2"
        return b"%smatrix<%s, %s, %s, %s>" % (*match.group("modifiers", "scalar", "rows", "columns"), order)

    text = _ORDERED_ARRAY.sub(in_type, clean(data, path))
    if left := _ORDERED_ARRAY.search(code := parse(text).code.encode()):
        keyword = f"{left['order'].decode()}_major"
        problem = f"Slang ignores `{keyword}` on an array; put it in a typedef of the elements"
        raise ShaderError(problem, path, code.count(b"\n", 0, left.start()) + 1)
    return text


def may_leave_bits_unset(attempt: Attempt) -> bool:
    """Returns whether a constructor may leave bit fields unset. Slang warns of that, but not in a generic."""
    signs = (rb"\bstruct\s+\w+\s*<|\b__generic\b", rb"int\w*\s+\w+\s*:\s*\d")
    return BIT_FIELDS in attempt.log or any(
        all(re.search(sign, text) for sign in signs) for text in attempt.files.values()
    )


def clear_bit_fields(editor: Editor) -> bool:
    """Makes each constructor start its struct's bit fields at zero. Returns whether there is one.

    Slang leaves them unset where the struct has ordinary members too. The module must not be optimised.
    """
    changed = False
    for function in (f for f in editor.module.functions if editor.names.get(f.id, "").endswith("$init")):
        variables = [i for i in function.instructions if i.op == Op.Variable]
        code: list[Instruction] = []
        for variable in variables:
            struct = editor.pointee(variable.words[0]).words[0]
            for index, part in enumerate(editor.parts(struct)):
                if editor.member_names.get((struct, index), "").startswith(BIT_FIELDS):
                    pointer = editor.type(Op.TypePointer, StorageClass.Function, part)
                    member = editor.emit(
                        code, Op.AccessChain, pointer, variable.words[1], editor.constant(index)
                    )
                    code.append(Instruction(Op.Store, [member, editor.add_value(Op.ConstantNull, part)]))
        if code:
            at, changed = function.instructions.index(variables[-1]) + 1, True
            function.instructions[at:at] = code
    return changed


def misplaced_targets(variables: Iterable[Varying], located: Container[Varying]) -> dict[str, int]:
    """Returns the right location of each render target by name, or nothing if Slang has them all right.

    Slang numbers them in order, whatever the N of `SV_TargetN`. `located` are the variables with a
    `vk::location`.
    """
    outputs = [variable for variable in variables if variable.direction == "output"]
    targets = [output for output in outputs if output.variable.semantic_name == "SV_TARGET"]
    if all(target.location == target.variable.semantic_index for target in targets):
        return {}
    following = 0
    for output in outputs:
        if output.location != following or output in located:
            return {}  # A `vk::location` outranks the semantic.
        kind = output.variable.type
        following += kind.element_count if kind.kind == "array" and isinstance(kind.element_count, int) else 1
    return {target.name: target.variable.semantic_index for target in targets}


def with_locations(spirv: bytes, locations: dict[str, int]) -> bytes:
    """Returns a module whose outputs have the given locations, by name.

    Raises ShaderError if one is not among them.
    """
    editor = Editor(Module.parse(spirv))
    for variable in editor.variables(StorageClass.Output):
        if editor.decoration(target := variable.words[1], Decoration.Location):
            if (name := editor.names.get(target, "")) not in locations:
                raise ShaderError(
                    f"Slang misplaces `SV_TargetN`; give `{name}` and the others a `vk::location`"
                )
            editor.decorate(target, Decoration.Location, locations[name])
    return editor.finish()
