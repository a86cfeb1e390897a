"""Finds a library's wrappers: exported functions that only pass their parameters on to one other function."""

from msgspec import Struct

from shader_assets.edits.places import functions_named
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Function

# A value is followed as ("in", n) or ("out", n): parameter n before or after the call.
_Value = tuple[str, int]
_RESULT, _UNSET, _COMPUTED = ("result", 0), ("unset", 0), ("computed", 0)


class Wrapper(Struct, frozen=True):
    """An exported function that only calls the id `callee` with its parameters, and returns the result."""

    function: Function
    callee: int
    passed_back: tuple[int, ...]
    """The indexes of the parameters in which the wrapper's caller sees what the callee wrote."""


def find_wrapper(index: Index, name: str) -> Wrapper | None:
    """Returns the exported wrapper function `name`, or None if the module has no function of that name.

    Raises ShaderError if the function is overloaded, is not exported, or does more than forward one call.
    """
    found = functions_named(index, name)
    if not found:
        return None
    try:
        if len(found) > 1:
            raise ShaderError(f"has {len(found)} overloads; give each wrapper a name of its own")
        if found[0] not in index.exports:
            raise ShaderError("is not exported")
        return _trace_wrapper(index, index.functions[found[0]])
    except ShaderError as error:
        raise ShaderError(f"the wrapper {name} {error.diagnostics[0].text}") from None


def _trace_wrapper(index: Index, function: Function) -> Wrapper:
    """Traces the values through a function's body to prove that it only forwards one call, and describes it.

    Raises ShaderError otherwise, with a text that continues "the wrapper NAME ...".
    """
    calls = list(index.calls(function))
    if len(calls) != 1:
        raise ShaderError(f"makes {len(calls)} calls, and must make exactly one")
    callee, arguments = calls[0].words[2], calls[0].words[3:]
    parameters = [parameter.words[1] for parameter in function.parameters]
    values: dict[int, _Value] = {}
    memory: dict[int, _Value] = {}
    for position, parameter in enumerate(parameters):
        (memory if index.type_of(parameter).op == Op.TypePointer else values)[parameter] = ("in", position)
    body = [i for i in function.instructions[1 + len(parameters) : -1] if not index.is_debug_info(i)]
    for instruction, following in zip(body, [*body[1:], None], strict=True):
        op, words = instruction.op, instruction.words
        if op == Op.Label or (op == Op.Branch and following and following.words == words):
            continue
        if op == Op.Variable:
            memory[words[1]] = _COMPUTED if words[3:] else _UNSET
        elif op == Op.Load:
            values[words[1]] = memory.get(words[2], _COMPUTED)
        elif op == Op.Store and words[0] in memory:
            memory[words[0]] = values.get(words[1], _COMPUTED)
        elif op == Op.CopyMemory and words[0] in memory:
            memory[words[0]] = memory.get(words[1], _COMPUTED)
        elif op == Op.FunctionCall:
            passed = [memory.get(argument) or values.get(argument) for argument in arguments]
            if len(passed) != len(parameters) or any(
                v not in (("in", n), _UNSET) for n, v in enumerate(passed)
            ):
                raise ShaderError(f"does not pass its own parameters, in order, to {index.label(callee)}")
            memory |= {argument: ("out", n) for n, argument in enumerate(arguments) if argument in memory}
            values[words[1]] = _RESULT
        elif op in (Op.Return, Op.ReturnValue):
            returned = values.get(words[0] if words else calls[0].words[1])
            if returned != _RESULT or calls[0].words[0] != function.instructions[0].words[0]:
                raise ShaderError(f"does not return the result of {index.label(callee)} unchanged")
            break
        elif not _only_computes(index, instruction.result_id, index.ids_used(instruction)):
            raise ShaderError(f"does work of its own ({grammar.op_name(op)}), which would be lost")
    final = [memory.get(parameter, ("in", n)) for n, parameter in enumerate(parameters)]
    if any(value not in (("in", n), ("out", n)) for n, value in enumerate(final)):
        raise ShaderError("changes one of its parameters itself, which would be lost")
    return Wrapper(function, callee, tuple(n for n, value in enumerate(final) if value == ("out", n)))


def _only_computes(index: Index, result: int | None, operands: list[int]) -> bool:
    """Returns whether an instruction with these result and operand ids gives a value and uses no pointer."""
    types = (index.definitions[operand].type_id for operand in operands if operand in index.definitions)
    return result is not None and all(index.definitions[t].op != Op.TypePointer for t in types if t)
