"""Tells whether macros may paste a name together with `##`, so that a search of the text would miss it."""

import re
from collections.abc import Iterable, Sequence, Set

from shader_assets.source import lexer
from shader_assets.source.directives import Definitions, Source
from shader_assets.source.macros import users_of


def may_paste(names: Iterable[str], sources: Sequence[Source], tables: Sequence[Definitions]) -> bool:
    """Returns whether the code of `sources` may come to hold one of `names`, in any letter case, by pasting.

    That takes a use of a macro in `tables` that pastes, and words to make the name from: `CAT(num, threads)`
    may give `numthreads`, and `CAT(t, 3)` cannot.
    """
    given = [table for table in tables if not any(table is source.macros for source in sources)]
    texts = " ".join(text for table in given for texts in table.values() for text in texts)
    if "##" not in texts and not any(source.pastes for source in sources):
        return False
    pieces = [lexer.words(texts.lower()), *(source.words_in_macros for source in sources)]
    # Planning asks this of every shader, so first comes a quick test with all the files' words.
    everything = [*pieces, *(source.lower_words for source in sources)]
    if not (possible := [name for name in map(str.lower, names) if _is_joined_from(name, everything)]):
        return False
    users = set(
        users_of((name for table in tables for name in table if "##" in "".join(table[name])), tables)
    )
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
    ends = [0]
    for start in ends:
        ends += (
            end
            for end in range(start + 1, len(name) + (start > 0))
            if end not in ends and any(name[start:end] in words for words in pieces)
        )
    return len(name) in ends
