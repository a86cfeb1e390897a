"""Lets SPIRV-Cross translate a function library, although it refuses a module without an entry point.

One is added to the module, and is cut from the translated text.
"""

import hashlib
import re

from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import add_function, type_id
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import Capability, Decoration, ExecutionMode, LinkageType, Op, StorageClass
from shader_assets.spirv.module import Function, Instruction, Module, encode_string
from shader_assets.spirv.target import STAGES

_CALLER = "spvCallsEveryExport"
"""The added function that calls every export. The library's own text ends before it."""
_CONSTANT = re.compile(
    r"^(#ifndef (SPIRV_CROSS_CONSTANT_ID_\d+)\n.*\n#endif\n(?:static )?const (?:\w+p )?(\w+) (\w+) = )\2;",
    re.M,
)


def _take_exports(module: Module) -> list[Function]:
    """Removes the module's Linkage capability and decorations, and returns the functions that it exported.

    An export that has lost its debug name gets its linkage name. Raises ShaderError if the module has
    imports.
    """
    links = find_decorations(module, Decoration.LinkageAttributes)
    if imports := [link.string(2) for link in links if link.words[-1] == LinkageType.Import]:
        raise ShaderError(f"it imports {', '.join(imports)}; link the library first")
    named = {instruction.words[0] for instruction in module.names if instruction.op == Op.Name}
    module.names += [
        Instruction(Op.Name, [i.words[0], *i.words[2:-1]]) for i in links if i.words[0] not in named
    ]
    module.annotations = [instruction for instruction in module.annotations if instruction not in links]
    module.capabilities = [i for i in module.capabilities if i.words[0] != Capability.Linkage]
    exported = {link.words[0] for link in links}
    return [function for function in module.functions if function.id in exported]


def _add_entry_point(module: Module, stage: str) -> None:
    """Makes a library a shader of `stage` that calls each export.

    SPIRV-Cross translates only what an entry point reaches.
    """
    pointers = {i.words[0]: i.words[1] for i in module.globals if i.op == Op.TypePointer}
    variables, calls = [], []
    for function in _take_exports(module):
        arguments = []
        for kind in (parameter.words[0] for parameter in function.parameters):
            pointer = (
                kind if kind in pointers else type_id(module, Op.TypePointer, StorageClass.Function, kind)
            )
            variables.append(Instruction(Op.Variable, [pointer, module.new_id(), StorageClass.Function]))
            if kind not in pointers:
                calls.append(Instruction(Op.Load, [kind, module.new_id(), variables[-1].words[1]]))
            arguments.append(module.bound - 1)
        result = function.instructions[0].words[0]
        calls.append(Instruction(Op.FunctionCall, [result, module.new_id(), function.id, *arguments]))
    caller = add_function(module, _CALLER, variables + calls)
    call = Instruction(Op.FunctionCall, [type_id(module, Op.TypeVoid), module.new_id(), caller])
    main = add_function(module, "main", [call])
    model = grammar.values_of("ExecutionModel")[STAGES[stage].model]
    interface = [instruction.words[1] for instruction in module.globals if instruction.op == Op.Variable]
    module.entry_points.append(Instruction(Op.EntryPoint, [model, main, *encode_string("main"), *interface]))
    if stage == "fragment":
        module.execution_modes.append(Instruction(Op.ExecutionMode, [main, ExecutionMode.OriginUpperLeft]))
    elif stage == "compute":
        module.execution_modes.append(Instruction(Op.ExecutionMode, [main, ExecutionMode.LocalSize, 1, 1, 1]))


def stage_for(asked: str | None) -> str:
    """Returns the stage to translate a library as: `asked` if that is vertex or compute, else fragment.

    It decides which built-in functions the library may use.
    """
    return asked if asked in ("vertex", "compute") else "fragment"


def with_entry_point(spirv: bytes, stage: str = "fragment") -> Module:
    """Parses a module into the form that SPIRV-Cross takes: little-endian, and with an entry point.

    A library gets one of `stage`.
    """
    module = Module.parse(spirv)
    module.byte_order = "<"
    if not module.entry_points:
        _add_entry_point(module, stage)
    return module


def _settable(match: re.Match[str]) -> str:
    """Returns a specialization constant's declaration, made settable by a macro of its name in capitals.

    `match` is a match of `_CONSTANT`. So `#define MAX_SITES 4` sets the constant `max_sites`.
    """
    declaration, macro, kind, name = match.groups()
    # The cast lets a user write 4 where ES wants 4u.
    text = f"{declaration}{kind}({macro});"
    if name.upper() == name:  # A macro of that name would replace the constant itself.
        return text
    return f"#if defined({name.upper()}) && !defined({macro})\n#define {macro} {name.upper()}\n#endif\n{text}"


def as_include(text: str) -> str:
    """Returns a library's translated text as a file to include, with an include guard.

    The added entry point is cut off, and so is what belongs to the including shader: the version, the default
    precisions and the workgroup size.
    """
    text = text[: text.rindex("\n\n", 0, text.index(_CALLER))] + "\n"
    text = re.sub(r"^(#version |precision |layout\(local_size_x).*\n", "", text, flags=re.M)
    text = _CONSTANT.sub(_settable, text).lstrip("\n")
    guard = f"SHADER_LIBRARY_{hashlib.sha256(text.encode()).hexdigest()[:16].upper()}"
    return f"#ifndef {guard}\n#define {guard}\n\n{text}\n#endif\n"
