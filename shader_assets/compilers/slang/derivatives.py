"""Repairs or refuses the wrong derivatives that Slang generates for `fwd_diff` and `bwd_diff`.

It needs a module that is not yet optimised, in which each generated function and variable has its name.
"""

import re
from collections.abc import Iterator

from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.compilers.slang.source_names import source_name
from shader_assets.errors import ShaderError
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import ACCESS_CHAINS, FLOAT_ARITHMETIC
from shader_assets.spirv.module import Function, Instruction

KEYWORDS = ("fwd_diff", "bwd_diff", "DifferentialPair")
"""A precompiled module has only the last."""
OUT_OF_RANGE = "Slang's `bwd_diff` goes out of range in nested loops; give them equal `[MaxIters]`"
_BACKWARD, _LOOP_COUNTER = "s_bwdProp_", "_pc"
_FRAME = (Op.Function, Op.FunctionParameter, Op.Label, Op.Return, Op.FunctionEnd)


def refuse_wrong_ones(editor: Editor, attempt: Attempt) -> None:
    """Raises ShaderError if a derivative has lost the result of a call, or a value from a loop."""
    for function in editor.module.functions:
        if _is_stub(editor, function):
            raise attempt.error(
                "in `fwd_diff`, Slang takes 0 for the result of a function with only a backward derivative "
                "or `[TreatAsDifferentiable]`; give it a forward derivative, or drop the attribute and call "
                "it with `no_diff`",
                r"\bfwd_diff\b",
            )
        _, is_backward, name = editor.names.get(function.id, "").partition(_BACKWARD)
        operands = (word for i in function.instructions if i.op in FLOAT_ARITHMETIC for word in i.words[2:])
        if is_backward and any(editor.definitions[word].op == Op.Undef for word in operands):
            raise attempt.error(
                f"in the backward derivative of `{name}`, Slang computes with an undefined value; if a "
                "vector meets a scalar from a loop, make that scalar a vector, or use `[ForceUnroll]`",
                rf"\b{re.escape(source_name(name))}\s*[(<]",
            )


def _is_stub(editor: Editor, function: Function) -> bool:
    """Returns whether a function has no name, takes a `DifferentialPair`, and gives only constants."""
    kinds = (editor.element(parameter.words[0]).words[0] for parameter in function.parameters)
    code = [i for i in function.instructions if i.op not in _FRAME and not editor.is_debug_info(i)]
    return (
        function.id not in editor.names
        and any(editor.names.get(kind, "").startswith("DiffPair") for kind in kinds)
        and bool(code)
        and all(i.op in (Op.Store, Op.ReturnValue) for i in code)
        and all(editor.definitions[i.words[-1]] in editor.module.globals for i in code)
    )


def mend_checkpoints(editor: Editor) -> bool:
    """Puts right the indexes of the arrays in which `bwd_diff` saves values in nested loops.

    Such an array has a dimension for each loop, with the outer loop's first. Slang indexes it with the inner
    loop's counter first, which is out of range unless their `[MaxIters]` are equal. Returns whether the
    module has changed. Raises ShaderError.
    """
    chains = {
        i: _steps(editor, i) for f in editor.module.functions for i in f.instructions if i.op in ACCESS_CHAINS
    }
    depths: dict[int, int] = {}
    for function in editor.module.functions:
        for array, depth in _misindexed(editor, function, chains):
            depths[array] = max(depth, depths.get(array, 0))
    for chain, (root, steps) in chains.items():
        indexes = [index for _, index in steps]
        if (at := next((at for at, (kind, _) in enumerate(steps) if kind in depths), None)) is None:
            continue
        if len(steps) >= (end := at + depths[steps[at][0]]):
            chain.words[2:] = [root, *indexes[:at], *reversed(indexes[at:end]), *indexes[end:]]
        elif any(user.op not in (Op.Name, *ACCESS_CHAINS) for user in editor.users(chain.words[1])):
            raise ShaderError(OUT_OF_RANGE)
    return bool(depths)


_Steps = tuple[int, list[tuple[int, int]]]
"""Where access chains start, and for each of their indexes the type that it selects from, and its id."""


def _steps(editor: Editor, chain: Instruction) -> _Steps:
    """Returns the way that an access chain takes, together with the chains that it builds on."""
    base = editor.definitions[chain.words[2]]
    root, steps = _steps(editor, base) if base.op in ACCESS_CHAINS else (chain.words[2], [])
    kind = editor.pointee(base.words[0]).words[0]
    for index in chain.words[3:]:
        steps.append((kind, index))
        kind = editor.part(kind, index)
    return root, steps


def _misindexed(
    editor: Editor, function: Function, chains: dict[Instruction, _Steps]
) -> Iterator[tuple[int, int]]:
    """Yields each type of checkpoint that a function indexes from the inner loop out, with its depth."""
    started: list[int] = []
    for i in function.instructions:
        if i.op == Op.Store and editor.names.get(i.words[0]) == _LOOP_COUNTER and i.words[0] not in started:
            started.append(i.words[0])  # An outer loop starts before an inner one.
        elif i in chains:
            loads = ((kind, editor.definitions[index]) for kind, index in chains[i][1])
            counted = [
                (kind, load.words[2])
                for kind, load in loads
                if load.op == Op.Load and load.words[2] in started
            ]
            lengths = {editor.definitions[kind].words[-1] for kind, _ in counted}
            if len(lengths) > 1 and started.index(counted[0][1]) > started.index(counted[-1][1]):
                yield counted[0][0], len(counted)
