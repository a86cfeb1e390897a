"""What in a module needs a capability, an extension or a version of SPIR-V."""

from collections.abc import Iterator

from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.grammar import Definition
from shader_assets.spirv.module import Module

# The grammar has no word on these. Any one capability of a row allows the type.
_STORAGE_8 = ("StorageBuffer8BitAccess", "StoragePushConstant8")
_STORAGE_16 = ("StorageBuffer16BitAccess", "StoragePushConstant16", "StorageInputOutput16")
_WIDTHS = {
    (Op.TypeInt, 8): ("Int8", *_STORAGE_8),
    (Op.TypeInt, 16): ("Int16", *_STORAGE_16),
    (Op.TypeInt, 64): ("Int64",),
    (Op.TypeFloat, 16): ("Float16", "Float16Buffer", *_STORAGE_16),
    (Op.TypeFloat, 64): ("Float64",),
}


def requirements(module: Module) -> Iterator[Definition]:
    """Each instruction, operand value and type of the module, with what allows it."""
    for instruction in module.instructions():
        op, words = instruction.op, instruction.words
        if op in grammar.INSTRUCTIONS:
            yield grammar.INSTRUCTIONS[op]
        for kind, position in grammar.operands(op, words):
            if kind in grammar.KINDS:
                yield from grammar.enumerants(kind, words[position])
        if op in (Op.TypeInt, Op.TypeFloat) and (op, words[1]) in _WIDTHS:
            yield Definition(f"a {words[1]}-bit type", (), _WIDTHS[op, words[1]], (), "1.0", ())
        elif op == Op.ExtInstImport and (name := instruction.string(1)).startswith("NonSemantic."):
            yield Definition(name, (), (), ("SPV_KHR_non_semantic_info",), "1.6", ())
        elif op == Op.ExtInstImport:
            yield Definition(name, (), (), (name,), "None", ())
