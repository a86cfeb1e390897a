"""The pass `set-constants`, which changes the defaults of specialization constants, or freezes them."""

import struct

from shader_assets.base.grouping import grouped
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import SetConstants
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction, Module

_FROZEN = {
    Op.SpecConstantTrue: Op.ConstantTrue,
    Op.SpecConstantFalse: Op.ConstantFalse,
    Op.SpecConstant: Op.Constant,
}
_FLOATS = {16: "<exx", 32: "<f", 64: "<d"}


def run(module: Module, parameters: SetConstants, context: PassContext) -> Module:
    """Returns the module with new defaults for specialization constants, and the chosen ones made plain.

    What is computed only from such frozen constants is folded. Raises ShaderError if a value does not fit its
    constant, or two keys name the same one.
    """
    index = Index(module)
    # One id can have several constants, as glslang gives a workgroup size.
    scalars = [instruction for instruction in module.globals if instruction.op in _FROZEN]
    by_id = grouped(scalars, lambda constant: index.number(constant.words[1], Decoration.SpecId))
    by_id.pop(None, None)

    def find(key: str) -> list[Instruction]:
        """Returns the constants with the specialization id that `key` gives, as a number or by a name."""
        for spec_id, constants in by_id.items():
            if key == str(spec_id) or any(index.names.get(c.words[1]) == key for c in constants):
                return constants
        known = ", ".join(index.names.get(group[0].words[1]) or str(n) for n, group in by_id.items())
        context.report_missing(f"the module has no specialization constant `{key}`; it has {known or 'none'}")
        return []

    changed: dict[Instruction, str] = {}
    for key, value in parameters.values.items():
        for constant in find(key):
            if changed.setdefault(constant, key) != key:
                raise ShaderError(f"`{changed[constant]}` and `{key}` are the same constant")
            _assign(constant, index.definitions[constant.words[0]], key, value)
    if isinstance(parameters.freeze, tuple):
        frozen = {constant for key in parameters.freeze for constant in find(str(key))}
    elif parameters.freeze:
        frozen = set(changed) if parameters.values else {c for group in by_id.values() for c in group}
    else:
        frozen = set()
    for constant in frozen:
        constant.op = _FROZEN[constant.op]
    spec_ids = {index.decoration(constant.words[1], Decoration.SpecId) for constant in frozen}
    module.annotations[:] = [i for i in module.annotations if i not in spec_ids]
    return context.optimize(module, ["--fold-spec-const-op-composite"]) if frozen else module


def _assign(constant: Instruction, kind: Instruction, key: str, value: bool | int | float) -> None:
    """Sets the default of a specialization constant, whose type is the instruction `kind`, to `value`.

    Raises ShaderError if the value does not fit that type. `key` is the user's name for the constant.
    """
    shown = str(value).lower()
    if kind.op == Op.TypeBool:
        if value not in (0, 1):
            raise ShaderError(f"`{key}` is true or false, not {shown}")
        constant.op = Op.SpecConstantTrue if value else Op.SpecConstantFalse
        return
    width = kind.words[1]
    if kind.op == Op.TypeInt:
        low = -(2 ** (width - 1)) if kind.words[2] else 0
        if type(value) is not int or not low <= value < low + 2**width:
            raise ShaderError(f"`{key}` is a whole number from {low} to {low + 2**width - 1}, not {shown}")
        # A narrow signed value fills its word with its sign.
        data = value.to_bytes(max(width, 32) // 8, "little", signed=value < 0)
    elif isinstance(value, bool) or width not in _FLOATS or kind.words[2:]:
        raise ShaderError(f"`{key}` cannot be set to {shown}: it takes a number, as an IEEE float")
    else:
        try:
            data = struct.pack(_FLOATS[width], value)
        except (OverflowError, struct.error):
            raise ShaderError(f"`{key}` is a {width}-bit float, which cannot hold {shown}") from None
    constant.words[2:] = struct.unpack(f"<{len(data) // 4}I", data)
