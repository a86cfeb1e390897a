"""keep-capabilities: drops every capability and extension that is not listed."""

from collections.abc import Iterable, Iterator

from shader_assets.edits.context import Context
from shader_assets.edits.operands import enumerant
from shader_assets.edits.parameters import KeepCapabilities
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.grammar import Entry
from shader_assets.spirv.module import Instruction, Module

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


def run(module: Module, parameters: KeepCapabilities, _context: Context) -> None:
    listed = {enumerant("Capability", name) for name in parameters.capabilities}
    had = _with_implied(i.words[0] for i in module.capabilities)
    module.capabilities[:] = [i for i in module.capabilities if i.words[0] in listed]
    # A listed capability may have been there only as part of one that is now dropped.
    for capability in sorted(listed & had):
        if capability not in _with_implied(i.words[0] for i in module.capabilities):
            module.capabilities.append(Instruction(Op.Capability, [capability]))
    kept = _with_implied(i.words[0] for i in module.capabilities)
    had_extensions = {i.string(0) for i in module.extensions}
    module.extensions[:] = [i for i in module.extensions if i.string(0) in parameters.extensions]
    kept_extensions = had_extensions & set(parameters.extensions)

    needed: dict[str, str] = {}
    for need in _needs(module):
        enabling = {grammar.values_of("Capability").get(name) for name in need.capabilities}
        if not enabling & kept:
            for capability in sorted(had & enabling):
                needed.setdefault(f"capability {grammar.name_of('Capability', capability)}", need.name)
        in_core = need.version != "None" and need.version <= "{}.{}".format(*module.version)
        if not in_core and kept_extensions.isdisjoint(need.extensions):
            for extension in sorted(had_extensions.intersection(need.extensions)):
                needed.setdefault(f"extension {extension}", need.name)
    if needed:
        raise ShaderError(
            "the module still needs " + ", ".join(f"the {what} (for {user})" for what, user in needed.items())
        )


def _with_implied(capabilities: Iterable[int]) -> set[int]:
    found, pending = set(), list(capabilities)
    while pending:
        found.add(capability := pending.pop())
        for entry in grammar.enumerants("Capability", capability):
            pending += (grammar.values_of("Capability")[name] for name in entry.capabilities)
    return found


def _needs(module: Module) -> Iterator[Entry]:
    """Each instruction, operand value and type of the module, with what allows it."""
    for instruction in module.instructions():
        op, words = instruction.op, instruction.words
        if op in grammar.INSTRUCTIONS:
            yield grammar.INSTRUCTIONS[op]
        for kind, position in grammar.operands(op, words):
            if kind in grammar.KINDS:
                yield from grammar.enumerants(kind, words[position])
        if op in (Op.TypeInt, Op.TypeFloat) and (op, words[1]) in _WIDTHS:
            yield Entry(f"a {words[1]}-bit type", (), _WIDTHS[op, words[1]], (), "1.0", ())
        elif op == Op.ExtInstImport and (name := instruction.string(1)).startswith("NonSemantic."):
            yield Entry(name, (), (), ("SPV_KHR_non_semantic_info",), "1.6", ())
        elif op == Op.ExtInstImport:
            yield Entry(name, (), (), (name,), "None", ())
