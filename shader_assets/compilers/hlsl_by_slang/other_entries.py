"""Hides a file's other entry points from Slang if it has many, since each compile would check them all."""

from collections import Counter
from collections.abc import Container
from itertools import chain

from shader_assets.compilers.hlsl_by_slang.declarations import Function
from shader_assets.compilers.hlsl_by_slang.scanner import Scanner

MOST_CHECKED = 8


def drop_others(scanner: Scanner, words: list[str], kept: Container[Function]) -> None:
    """Empties the `words` of each entry point that no code names, unless it is `kept` or there are few.

    `words` stand for the scanned tokens one by one.
    """
    functions = chain.from_iterable(scanner.found.functions.values())
    others = [each for each in functions if _looks_like_entry_point(each) and each not in kept]
    if len(others) <= MOST_CHECKED:
        return
    uses = Counter(scanner.tokens)
    for function in others:
        assert function.body is not None
        name, end = function.result.name, scanner.closers[function.body] + 1
        declares_type = "{" in scanner.tokens[function.start : function.body]
        if uses[name] + uses[f'"{name}"'] == 1 and not declares_type:  # `patchconstantfunc` has quotes.
            words[function.start : end] = [""] * (end - function.start)


def _looks_like_entry_point(function: Function) -> bool:
    """Returns whether a function has `[shader]`, `[numthreads]` or a semantic for its result."""
    return bool(function.result.semantic or function.result.attributes.keys() & {"shader", "numthreads"})
