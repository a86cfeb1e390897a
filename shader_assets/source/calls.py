"""Takes the functions that an entry point can never call out of preprocessed HLSL or Slang.

It goes by names alone, and errs towards keeping: a function stays if any code that stays has its name.
"""

from collections.abc import Iterable, Iterator

from shader_assets.base.grouping import grouped
from shader_assets.source.declarations import inside, items_of, without_generics

_SCOPES = frozenset({"struct", "class", "namespace", "extension"})


def without_uncalled(tokens: Iterable[str], roots: Iterable[str]) -> list[str]:
    """Returns code's tokens without the functions and methods that those named in `roots` cannot reach."""
    pieces = list(_pieces(tokens))
    by_name, reached, pending = grouped(pieces, lambda piece: piece[0]), set[str](), {"", *roots}
    while pending:
        reached |= pending
        texts = (text for name in pending for _, text in by_name.get(name, ()))
        pending = {word for text in texts for word in text.split() if word in by_name} - reached
    return [token for name, text in pieces if name in reached for token in text.split()]


def _pieces(tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields all of some code in order: each function as its name and its text, and the rest with no name."""
    held: list[str] = []
    for item in items_of(tokens):
        if item != ";" and item[0] != "{":
            held.append(item)
            continue
        head = without_generics(held)
        if item != ";" and not _SCOPES.isdisjoint(head) and not any(word[0] == "(" for word in head):
            yield "", " ".join([*held, "{"])
            yield from _pieces(inside(item))
            yield "", "}"
        else:
            yield _function_name(head), " ".join([*held, item])
        held = []
    yield "", " ".join(held)


def _function_name(head: list[str]) -> str:
    """Returns the name of the function that a declaration's items start, or "" if it must stay in any case.

    Some are called without their name: an operator, an export, Slang's `__init`, and a function with an
    attribute such as `[BackwardDerivativeOf(f)]`.
    """
    call = next((place for place, item in enumerate(head) if item[0] == "("), 0)
    before = head[:call]
    if len(before) < 2 or any(item in ("=", ":", "operator", "export") or "Of (" in item for item in before):
        return ""
    return before[-1] if before[-1].isidentifier() and not before[-1].startswith("__") else ""
