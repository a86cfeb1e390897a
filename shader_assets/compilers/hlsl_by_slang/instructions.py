"""Replaces the instructions whose results Vulkan leaves open, or defines otherwise, by those of DXC."""

from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction

# Numbers of GLSL.std.450: Round to RoundEven, FMin to NMin, and FMax to NMax.
_EXTENDED = {1: 2, 37: 79, 40: 80}
_FMA = 50
_CONTRACTED = {Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FNegate, Op.Dot, Op.VectorTimesScalar}
_CONTRACTED |= {Op.MatrixTimesScalar, Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.MatrixTimesMatrix}
_SHIFTS = (Op.ShiftLeftLogical, Op.ShiftRightLogical, Op.ShiftRightArithmetic)


def fix_instructions(editor: Editor, is_precise: bool) -> None:
    """Rewrites the module's arithmetic so that it rounds, shifts and treats NaN as DXC's does.

    `is_precise` says that the source has `precise` somewhere. Slang ignores that word, so all arithmetic then
    gets the NoContraction that DXC gives to some.
    """
    standard = [i.words[0] for i in editor.module.imports if i.string(1) == "GLSL.std.450"]
    for function in editor.module.functions:
        code: list[Instruction] = []
        for instruction in function.instructions:
            op, words = instruction.op, instruction.words
            if op == Op.ExtInst and words[2] in standard:
                words[3] = _EXTENDED.get(words[3], words[3])
                if words[3] == _FMA:
                    editor.decorate(words[1], Decoration.NoContraction)
            elif is_precise and op in _CONTRACTED:
                editor.decorate(words[1], Decoration.NoContraction)
            elif op == Op.FUnordNotEqual:
                instruction.op = Op.FOrdNotEqual
            elif op in _SHIFTS:
                words[3] = _masked_amount(editor, words[3], _scalar_type(editor, words[0]).words[1], code)
            code.append(instruction)
        function.instructions[:] = code


def _scalar_type(editor: Editor, type_id: int) -> Instruction:
    """Returns the instruction that defines a vector's component type, or a scalar type itself."""
    return editor.definitions[next(iter(editor.parts(type_id)), type_id)]


def _masked_amount(editor: Editor, amount: int, width: int, code: list[Instruction]) -> int:
    """Returns the id of `amount & (width - 1)`, since HLSL shifts by the low bits of the amount only.

    The masking is appended to `code`. A constant that is already in range is returned as it is.
    """
    found = editor.definitions[amount]
    parts = found.words[2:] if found.op == Op.ConstantComposite else [amount]
    if all(editor.constant_value(part) in range(width) for part in parts):
        return amount
    type_id, scalar = found.words[0], _scalar_type(editor, found.words[0])
    mask = editor.add_value(Op.Constant, scalar.words[0], width - 1, *([0] if scalar.words[1] == 64 else []))
    if count := len(editor.parts(type_id)):
        mask = editor.add_value(Op.ConstantComposite, type_id, *[mask] * count)
    return editor.emit(code, Op.BitwiseAnd, type_id, amount, mask)
