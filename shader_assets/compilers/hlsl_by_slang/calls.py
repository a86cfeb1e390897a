"""Chooses the overload that DXC calls, and converts the arguments of a call to its parameters' types."""

from collections.abc import Callable, Sequence

from shader_assets.compilers.hlsl_by_slang import constants
from shader_assets.compilers.hlsl_by_slang.conversions import Rewriter, Value
from shader_assets.compilers.hlsl_by_slang.declarations import Function, Refusal, Type, Variable, type_named
from shader_assets.compilers.hlsl_by_slang.intrinsics import Signature
from shader_assets.compilers.hlsl_by_slang.scalars import (
    BOOL,
    DOUBLE,
    ENUMS,
    FLOAT,
    INT,
    LITERAL_INT,
    Scalar,
    common_scalar,
    common_shape,
    conversion_cost,
    is_stand_in,
    scalar_of,
    spelled,
)
from shader_assets.compilers.hlsl_by_slang.scanner import Unreadable

_SHARED = ("N", "F", "D", "I", "A")
_ASKS_FOR_THE_SIGN = ("sign", "firstbithigh")


def is_written(parameter: Variable) -> bool:
    """Returns whether a parameter is `out` or `inout`."""
    return "out" in parameter.modifiers or "inout" in parameter.modifiers


def parameter_types(function: Function, plain: Callable[[Type], Type]) -> tuple[object, ...]:
    """Returns what a function has in common with its prototypes, and not with its other overloads."""
    kinds = (plain(parameter.type) for parameter in function.parameters)
    return tuple(
        (kind.name, kind.shape, kind.record, kind.enum, len(kind.lengths), kind.element) for kind in kinds
    )


def best_overload(
    overloads: Sequence[Function],
    arguments: Sequence[Value],
    plain: Callable[[Type], Type],
    position: int,
    has_stand_ins: bool,
) -> Function:
    """Returns the overload that DXC calls. Raises Refusal unless just one is sure to fit best.

    `plain` resolves a declared type's aliases, and `position` is the token of the call. `has_stand_ins` says
    that an argument may be a `half` or of a `min16` type, which its `Value` does not show.
    """
    name, costs = overloads[0].result.name, {}
    for index, function in enumerate(overloads):
        parameters = function.parameters
        if len(arguments) <= len(parameters) and all(p.has_default for p in parameters[len(arguments) :]):
            costs[index] = _cost(parameters, arguments, plain) if len(overloads) > 1 else 0
    fitting = {index: cost for index, cost in costs.items() if cost is not None}
    best = [index for index, cost in fitting.items() if cost == min(fitting.values())]
    if len(best) != 1:
        raise Unreadable(f"this call of `{name}`, which no single overload fits best,", position)
    for parameters in zip(*(overloads[index].parameters for index in fitting), strict=False):
        kinds = [parameter.type for parameter in parameters]
        if len({kind.name for kind in kinds}) > 1 and (
            (has_stand_ins and fitting[best[0]]) or any(is_stand_in(kind, plain(kind)) for kind in kinds)
        ):
            raise Refusal(f"this call of `{name}`, whose overload `half` or `min16` may decide,", position)
    return overloads[best[0]]


def _cost(
    parameters: Sequence[Variable], arguments: Sequence[Value], plain: Callable[[Type], Type]
) -> int | None:
    """Returns the sum of DXC's costs for passing these arguments, or None if one cannot be passed."""
    total = 0
    for parameter, argument in zip(parameters, arguments, strict=False):
        kind = plain(parameter.type)
        back = conversion_cost(kind, argument.type) if is_written(parameter) else 0
        if (there := conversion_cost(argument.type, kind)) is None or back is None:
            return None
        total += there + back
    return total


def written_arguments(signature: Signature, arguments: Sequence[Value]) -> list[Value]:
    """Returns the arguments that a built-in function writes to."""
    return [
        value for value, role in zip(arguments, _roles(signature, arguments), strict=False) if role == "out"
    ]


def _roles(signature: Signature, arguments: Sequence[Value]) -> Signature:
    """Returns the parameter for each argument of a built-in function, as `intrinsics.py` writes it."""
    further = signature[-1] if signature[-1] == "out" else "_"
    return (*signature[1:], *[further] * len(arguments))[: len(arguments)]


def folded(code: Rewriter, name: str, arguments: Sequence[Value], start: int, end: int) -> Value | None:
    """Returns `min` or `max` of two constants as a constant, as DXC does, and None for any other call."""
    if name not in ("min", "max") or len(arguments) != 2 or any(value.number is None for value in arguments):
        return None
    scalar = _shared_scalar(name, ("N",), arguments)
    left, right = (code.to_scalar(value, scalar) for value in arguments)
    sign = "<" if name == "min" else ">"
    number = (left if constants.binary(sign, left.number, right.number, scalar) else right).number
    is_left = constants.binary(sign, left.narrow, right.narrow, scalar)
    return Value(
        left.type, start, end, number, None if is_left is None else (left if is_left else right).narrow
    )


def call_built_in(
    code: Rewriter, name: str, signature: Signature, arguments: Sequence[Value], element: Type
) -> Type:
    """Converts the arguments of a built-in function or method, and returns the type of its result.

    `element` is the type that the signature calls `E`.
    """
    pairs = list(zip(arguments, _roles(signature, arguments), strict=True))
    shared = [value for value, role in pairs if role in _SHARED]
    scalar = _shared_scalar(name, signature, shared)
    if name == "mul" and len(arguments) == 2:
        return _multiply(code, scalar, *arguments)
    shape: tuple[int, ...] = ()
    for value, role in pairs:
        if role in _SHARED or role.endswith("*"):
            if value.type.shape == (1,):  # To some of DXC's intrinsics it is a scalar, and to others not.
                raise Refusal(f"`{name}` of a vector with one component", value.start)
            shape = common_shape(shape, value.type.shape)
    shape = (3,) if name == "cross" else shape
    if shared and scalar.family != "float":
        _define_for_integers(code, name, scalar, shape, arguments[0].start)

    def type_for(role: str) -> Type:
        """Returns the type that a parameter or the result has in this call."""
        if role in (*_SHARED, "T", "T1"):
            return Type(scalar.name, () if role == "T1" else shape)
        if role in ("E", "E4"):
            return element if role == "E" else Type(element.name, (4,))
        return Type(role[:-1], shape) if role.endswith("*") else type_named(role)

    for value, role in pairs:
        if role == "_" or (role == "out" and not value.access) or not scalar_of(value.type):
            code.settle(value)
        elif role != "out":
            code.assign(value, type_for(role))
    shape = shape[::-1] if name == "transpose" else shape
    return type_for(signature[0])


def _shared_scalar(name: str, signature: Signature, arguments: Sequence[Value]) -> Scalar:
    """Returns the scalar type to which DXC converts those arguments of a built-in function that share one."""
    scalar = arguments[0].scalar if arguments else FLOAT
    for argument in arguments[1:]:
        scalar = common_scalar(scalar, argument.scalar)
    if scalar.family != "float" and ("F" in signature or "D" in signature):
        return FLOAT
    if ("F" in signature and scalar is DOUBLE) or ("N" in signature and scalar in (BOOL, *ENUMS)):
        return FLOAT
    # Slang counts the bits of an `int16_t` after widening it.
    if "I" in signature and (scalar.family == "float" or scalar.name in ("bool", "int16_t")):
        raise Refusal(f"`{name}` of a `{scalar.spelling}`", arguments[0].start)
    if scalar is LITERAL_INT and name in _ASKS_FOR_THE_SIGN:
        number = arguments[0].number
        if number is None or not 0 <= number < 2**31:  # To DXC it is unsigned, unless it has a minus.
            raise Refusal(f"`{name}` of literals that have no suffix", arguments[0].start)
    return INT if scalar in ENUMS else scalar


def _define_for_integers(
    code: Rewriter, name: str, scalar: Scalar, shape: tuple[int, ...], position: int
) -> None:
    """Defines an intrinsic for these integers, if Slang's own is wrong for them or needs a device feature.

    The definition outranks Slang's, since its types fit exactly. Raises Refusal for a matrix.
    """
    kind = spelled(scalar, shape)
    if len(shape) == 2 and name != "transpose":
        raise Refusal(f"`{name}` of the matrix type `{kind}`", position)
    if name == "mad":
        code.define(f"{kind} mad({kind} a, {kind} b, {kind} c)", "a * b + c")
    elif name == "dot":
        products = [f"a[{index}] * b[{index}]" for index in range(shape[0])] if shape else ["a * b"]
        code.define(f"{scalar.spelling} dot({kind} a, {kind} b)", " + ".join(products))
    elif name == "abs" and scalar.family == "uint":
        code.define(f"{kind} abs({kind} a)", "a")
    elif name == "sign" and scalar.family == "uint":
        code.define(f"{spelled(INT, shape)} sign({kind} a)", f"{spelled(INT, shape)}(a != {kind}(0))")


def _multiply(code: Rewriter, scalar: Scalar, left: Value, right: Value) -> Type:
    """Converts the arguments of `mul`, and returns its type. The longer side of the product is cut to fit."""
    first, second = left.type.shape, right.type.shape
    if 2 in (len(first), len(second)) and scalar.family != "float" and scalar.bits != 32:
        raise Refusal(f"`mul` of a matrix of `{scalar.name}`", left.start)
    if first and second:
        inner = min(first[-1], second[0])
        shape, first, second = (*first[:-1], *second[1:]), (*first[:-1], inner), (inner, *second[1:])
    else:
        shape = first or second
    code.convert(left, scalar, first)
    code.convert(right, scalar, second)
    return Type(scalar.name, shape)
