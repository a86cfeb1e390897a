"""Makes a module as small as it can, for `optimize = "size"`.

spirv-opt's `-Os` inlines every call and unrolls marked loops, which can make a module several times larger.
Yet inlining often lets code be folded away. So a few choices of what to inline are tried, and the smallest
result wins.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from shader_assets.errors import Diagnostic
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import DONT_INLINE, Module
from shader_assets.toolchain import opt_flags

Optimized = tuple[bytes, list[Diagnostic]]
"""A module, and the optimiser's messages about it."""

# Without a block's unused members, two stages would disagree about the block, and not link as GLSL.
_PASSES = [
    flag for flag in opt_flags.GROUPS["-Os"] if flag not in ("--loop-unroll", "--eliminate-dead-members")
]
_COSTS = (0, 30)
"""For each try, the instructions that inlining a function may add for each call of it."""
_HOPELESS = 2
"""Inlining everything is not tried if that alone would make the code so many times larger."""


def smallest(
    spirv: bytes,
    after: Sequence[str],
    run: Callable[[bytes, Sequence[str]], Optimized],
    shipped: Callable[[bytes], bytes] = bytes,
) -> Optimized:
    """Returns the smallest form of a module that is found, which may be the unoptimised one.

    `after` are further flags, such as those that strip it. `run` runs spirv-opt. Sizes are measured on
    what `shipped` makes of a module, which must keep its ids.
    """
    results = [run(spirv, after) if after else (spirv, [])]
    module = Module.parse(spirv)
    controls = {function.id: function.instructions[0].words[2] for function in module.functions}
    for kept in dict.fromkeys(_functions_to_keep(Index(Module.parse(shipped(spirv))))):
        marked = _with_controls(module, controls | dict.fromkeys(kept, DONT_INLINE))
        result, messages = run(marked, [*_PASSES, *after])
        # A driver should still be free to inline them.
        results.append((_with_controls(Module.parse(result), controls) if kept else result, messages))
    return min(results, key=lambda result: len(shipped(result[0])))


def _functions_to_keep(index: Index) -> Iterator[frozenset[int]]:
    """Yields for each try the ids of the functions that are not to be inlined."""
    callees = {key: [call.words[2] for call in index.calls(found)] for key, found in index.functions.items()}
    lengths = {key: len(function.instructions) for key, function in index.functions.items()}
    calls = Counter(callee for called in callees.values() for callee in called)
    for cost in _COSTS:
        yield frozenset(key for key, count in calls.items() if (count - 1) * lengths[key] > cost * count)
    inlined: dict[int, int] = {}
    with contextlib.suppress(CycleError):  # Nothing can inline recursion, which a library may have.
        for key in TopologicalSorter(callees).static_order():
            inlined[key] = lengths[key] + sum(inlined[callee] for callee in callees[key])
    if sum(length for key, length in inlined.items() if key not in calls) < _HOPELESS * sum(lengths.values()):
        yield frozenset()


def _with_controls(module: Module, controls: dict[int, int]) -> bytes:
    """Returns a module's bytes with these hints, such as `DONT_INLINE`, on the functions of these ids."""
    for function in module.functions:
        words = function.instructions[0].words
        words[2] = controls.get(function.id, words[2])
    return module.to_bytes()
