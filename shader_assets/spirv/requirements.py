"""Lists the things in a module that may need a capability, an extension or a version of SPIR-V."""

from collections.abc import Iterator

from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.grammar import Definition
from shader_assets.spirv.module import Module

# The grammar does not say what a type's width needs. Any one capability of a row allows the type.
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
    """Yields a grammar entry for each opcode, enumerant, number type and extended instruction set in use.

    An entry lists the capabilities, extensions and SPIR-V version that allow the use. Entries repeat, and
    many need nothing. Of number types, only those of 8, 16 or 64 bits have one.
    """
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
