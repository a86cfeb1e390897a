"""Ends an error about an unknown name with what the user may have meant."""

from collections.abc import Collection

LONGEST_LIST = 90
"""The most characters that a message spends on listing all the names that are allowed."""


def nearest(word: str, known: Collection[str], likeness: float = 0.65) -> list[str]:
    """Returns up to three of the `known` names that are spelled most like `word`, the best first.

    Letter case is ignored. `likeness` is how alike they must be, from 0 to 1. A name that is much less
    alike than the best is left out.
    """
    from difflib import SequenceMatcher

    scores = {name: SequenceMatcher(None, name.lower(), word.lower()).ratio() for name in known}
    least = max(likeness, max(scores.values(), default=0) - 0.1)
    return sorted((name for name in scores if scores[name] >= least), key=lambda name: -scores[name])[:3]


def alternatives(names: list[str]) -> str:
    """Joins names for a sentence: `a, b or c`."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def did_you_mean(word: str, known: Collection[str], likeness: float = 0.65) -> str:
    """Returns " (did you mean a or b?)" with the `nearest` names, or nothing if none is near."""
    names = nearest(word, known, likeness)
    return f" (did you mean {alternatives(names)}?)" if names else ""


def short_list(known: Collection[str]) -> str:
    """Returns the names joined by commas, or nothing if they are too many to read in a message."""
    return listed if len(listed := ", ".join(known)) <= LONGEST_LIST else ""


def hint(word: str, known: Collection[str], otherwise: str) -> str:
    """Returns the end of an error which says that `word` is not among the `known` names.

    That is the nearest names, or else all of them if they are few, or else `otherwise`, which says where to
    look them up.
    """
    listed = short_list(known)
    return did_you_mean(word, known) or (f"; allowed: {listed}" if listed else f"; {otherwise}")
