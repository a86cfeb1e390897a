"""Tells whether macros may paste a name together with `##`, so that a search of the text would miss it."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import combinations

from shader_assets.source import lexer
from shader_assets.source.directives import Definitions, Source
from shader_assets.source.macros import users_of


def may_paste(names: Iterable[str], sources: Sequence[Source], given: Definitions) -> bool:
    """Returns whether the code of `sources` may come to hold one of `names`, in any letter case, by pasting.

    That takes a use of a macro that pastes, theirs or a `given` one, and words to make the name from:
    `CAT(num, threads)` may give `numthreads`, and `CAT(t, 3)` cannot.
    """
    pasting = [name for name, texts in given.items() if "##" in "".join(texts)]
    if not (pasting := pasting + [name for source in sources for name in source.pasting_macros]):
        return False
    texts = " ".join(text for texts in given.values() for text in texts)
    pieces = [lexer.words(texts.lower()), *(source.words_in_macros for source in sources)]
    # Planning asks this of every shader, so first comes a quick test with all the files' words.
    everything = [*pieces, *(source.lower_words for source in sources)]
    if not (possible := [name for name in map(str.lower, names) if _is_joined_from(name, everything)]):
        return False
    users = set(users_of(pasting, [given, *(source.macros for source in sources)]))
    calls = [
        call
        for source in sources
        if (used := users & source.words)
        for call in re.findall(rf"\b(?:{'|'.join(used)})\b[^;{{]*", source.body)
    ]
    pieces.append(lexer.words(" ".join(calls).lower()))
    return bool(calls) and any(_is_joined_from(name, pieces) for name in possible)


def _is_joined_from(name: str, pieces: Sequence[Set[str]]) -> bool:
    """Returns whether a name can be cut into two or more words that are in any of `pieces`."""
    found = {piece for words in pieces for piece in _parts(name) & words}
    ends = [0]
    for start in ends:
        ends += {start + len(piece) for piece in found if name.startswith(piece, start)}.difference(ends)
    return len(name) in ends


@lru_cache(maxsize=1024)
def _parts(name: str) -> frozenset[str]:
    """Returns every stretch of a name but the whole."""
    return frozenset(name[start:end] for start, end in combinations(range(len(name) + 1), 2)) - {name}
