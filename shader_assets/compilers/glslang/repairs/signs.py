"""Quick searches for the signs of glslang's faults, in a module's bytes and its source. They err towards yes.

`code` gives the preprocessed source. `statements` gives all of its statements and perhaps more, and may cost
less. `text` has every word of those statements, but it may lack directives such as `#extension`.
"""

import re
from collections.abc import Callable, Iterator

from shader_assets.spirv.module import before_code

_SPEC_ID = re.compile(rb"(?s)\x47\0\x04\0....\x01\0\0\0")
_CONSTANT = re.compile(rb"(?s)[\x29\x2a\x2c\x30-\x34]\0[\x03-\x08]\0(?=....(....))")
"""Matches any constant but a plain number, and gives its id."""
_SPEC_LOGIC = re.compile(rb"(?s)\x34\0(?:\x06\0.{8}[\xa4-\xa7]\0\0\0(....)|.\0.{8}[\xa8\xa9]\0\0\0)(....)")
"""Matches an OpSpecConstantOp on `bool`, and gives the ids of those operands."""
_SPEC_ALL_OR_ANY = re.compile(rb"(?s)\x34\0\x05\0.{8}[\x9a\x9b]\0\0\0")
_LABEL = rb"\xf8\0\x02\0....(?:\x08\0\x04\0.{12}|\x0c\0\x06\0.{20}|\x0c\0\x0a\0.{36})*"
"""An OpLabel, with the scope and the line that debug information adds."""
_EMPTY_BRANCH = re.compile(rb"(?s)\xfa\0\x04\0.{12}%s\xf9\0\x02\0....%s\xf5\0" % (_LABEL, _LABEL))
_NAMED_LOGIC = re.compile(rb"const\s+b(?:ool|vec)[^;]*(?:&&|\|\|)")
_ARRAY = re.compile(rb"(?s)\x1c\0\x04\0(?=(....)....(....))")
_MAKE_VALUES = (b"\x37\0", b"\x39\0", b"\x3d\0", b"\x51\0")
"""OpFunctionParameter, OpFunctionCall, OpLoad and OpCompositeExtract."""
_SELECTS_BY_ITS_TYPE = re.compile(rb"(?s)\x51\0\x05\0(....)(....).{8,64}?\xa9\0\x06\0\1....\2")
"""Matches an OpCompositeExtract that is the condition of an OpSelect of the same type."""
_VULKAN_MEMORY_MODEL = bytes.fromhex("11000200 e1140000")
_SCOPED = re.compile(rb"(?:device|family|group|call)coherent")
_LOST_BEHIND_REFERENCES = re.compile(rb"volatile|modf|frexp|uaddCarry|usubBorrow|mulExtended")
_MAY_STATE_OFFSET = re.compile(rb"layout\s*\([^)]*\boffset")
_STATED_OFFSET = re.compile(rb"offset\s*=\s*(\d+)u?\s*[,)]")
_FUNCTION_NAME = re.compile(rb"(?s)\x05\0.\0....(\w+)\(([^\0]*)")
"""Matches the OpName of a function, and gives its name and its parameters, each of which ends in `;`."""
_PUNCTUATION = re.compile(rb"[(),]")
_MAY_WRITE = re.compile(rb"\+\+|--|(?:<<|>>|[^=!<>])=(?!=)|[aA]tomic|modf|frexp|Carry|Borrow|Extended")
_CALLED = re.compile(rb"\b(\w+)\s*\(")


def of_spec_logic(spirv: bytes, statements: Callable[[], bytes]) -> bool:
    """Returns whether a module may have `&&`, `||` or a comparison of vectors on specialization constants."""
    if not _SPEC_ID.search(declarations := before_code(spirv)):
        return False
    operands = {operand for pair in _SPEC_LOGIC.findall(declarations) for operand in pair if operand}
    return bool(
        (operands and operands.difference(_CONSTANT.findall(declarations)))
        or _SPEC_ALL_OR_ANY.search(declarations)
        or _EMPTY_BRANCH.search(spirv)
        or _NAMED_LOGIC.search(statements())
    )


def of_specialized_arrays(spirv: bytes) -> bool:
    """Returns whether a module may have a whole array as a value, with a specialization constant's length."""
    if not _SPEC_ID.search(declarations := before_code(spirv)):
        return False
    constants = set(_CONSTANT.findall(declarations))
    arrays = (array for array, length in _ARRAY.findall(declarations) if length in constants)
    return any(spirv[at - 4 : at - 2] in _MAKE_VALUES for array in arrays for at in _offsets(spirv, array))


def of_copied_bools(spirv: bytes, text: bytes) -> bool:
    """Returns whether a module may copy a `bool` from one block to another."""
    return (b"bool" in text or b"bvec" in text) and bool(_SELECTS_BY_ITS_TYPE.search(spirv))


def of_lost_qualifiers(spirv: bytes, text: bytes) -> bool:
    """Returns whether a module may lack a memory qualifier of its source."""
    return _VULKAN_MEMORY_MODEL in spirv[:1024] or bool(
        (b"buffer_reference" in text and _LOST_BEHIND_REFERENCES.search(text))
        or (b"coherent" in text and _SCOPED.search(text))
        or b"nonprivate" in text
    )


def of_late_sizes(text: bytes, code: Callable[[], bytes]) -> bool:
    """Returns whether a source may set a size of the workgroup after it has read `gl_WorkGroupSize`."""
    return b"gl_WorkGroupSize" in text and b"local_size_" in code().partition(b"gl_WorkGroupSize")[2]


def of_moved_members(text: bytes, statements: Callable[[], bytes], code: Callable[[], bytes]) -> bool:
    """Returns whether a source states an offset that some types cannot have."""
    may_state = b"offset" in text and _MAY_STATE_OFFSET.search(statements())
    return bool(may_state) and any(int(offset) % 32 for offset in _STATED_OFFSET.findall(code()))


def calls_with_effects(spirv: bytes, code: Callable[[], bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Yields each call of a source's own function in which an argument, not the first, may write to memory.

    It gives the call's offset in `code`, and its arguments.
    """
    functions = _FUNCTION_NAME.findall(before_code(spirv))
    names = {name for name, _ in functions}
    for name in sorted({name for name, parameters in functions if parameters.count(b";") > 1}):
        for at in _offsets(text := code(), name):
            if (call := _CALLED.match(text, at)) and call[1] == name:
                later = b" ".join([b"", *(arguments := _arguments(text, call.end()))[1:]])
                if _MAY_WRITE.search(later) or not names.isdisjoint(_CALLED.findall(later)):
                    yield at, arguments


def _arguments(text: bytes, start: int) -> list[bytes]:
    """Returns the arguments of the call whose opening bracket ends at the offset `start`."""
    arguments, depth = [], 0
    for sign in _PUNCTUATION.finditer(text, start):
        if not depth and sign[0] != b"(":
            arguments.append(text[start : sign.start()].strip())
            start = sign.end()
        if (depth := depth + (sign[0] == b"(") - (sign[0] == b")")) < 0:
            break
    return arguments


def _offsets(data: bytes, part: bytes) -> Iterator[int]:
    """Yields each offset at which `data` has `part`."""
    at = -1
    while (at := data.find(part, at + 1)) >= 0:
        yield at
