"""Works out the `stage` or `entries` that an HLSL or Slang file needs, for `init`, or that it is a header."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec import structs

from shader_assets.adopt import clues
from shader_assets.adopt.guess import Guess, LeftOut
from shader_assets.adopt.live import Live
from shader_assets.adopt.tree import ADVICE_ON_FOLDER, Tree
from shader_assets.project.model import Entries, Shader
from shader_assets.source.attributes import declares

_ONLY_DEAD = "a false #if hides its entry points, so it probably needs macros in `defines`"
_NO_ENTRY_POINT = "it has no function that is clearly an entry point of one stage"


def with_entries(
    tree: Tree, guess: Guess, shader: Shader | None, includers: Sequence[str]
) -> tuple[Guess, Entries] | LeftOut | None:
    """Returns a file's settings and entry points, or why it is left out, or None for a header.

    The entry points are those of its own live code, or if that has none, of its includes'. `shader` is what
    the file is with no settings, and `includers` are the files that include it.
    """
    if tree.source(path := guess.path).is_part:
        return None
    live, reached = tree.live(path, guess.include), tree.reached(path, guess.include)
    named = shader.entries[0][1] if shader else clues.stage_in_name(posixpath.basename(path))
    imported = (source.body for other, source in reached.items() if other not in live.sources)
    whole = "\n".join([*(imported if guess.language == "slang" else ()), live.code])
    own, *headers = live.sources.values()
    may_be_wrapper = bool(named) or not own.body.strip()
    entries = own_entries = live.entries([own], whole, named)
    # A header that has code of its own does not become a shader by what it includes.
    if not entries and (may_be_wrapper or not includers):
        entries = live.entries(headers, whole, named)
        entries = tuple(entry for entry in entries if entry[1] == named) or entries
    attributed = live.attributed()
    if includers:  # Semantics alone do not tell an entry point from a helper that returns a stage's output.
        callers = [tree.source(other).body for other in includers]
        entries = tuple(
            (name, stage)
            for name, stage in entries
            if name in attributed or (_is_named_as_entry(name, named) and not _is_called(name, callers))
        )
    if entries:
        return _with_settings(tree, guess, live, entries, bool(own_entries), bool(includers)), entries
    if includers or attributed:  # A build finds a function whose name a macro puts together.
        return None
    if clues.hlsl_entries(reached.values(), tree.whole_code(path, guess.include), named):
        return LeftOut(path, guess.language, _ONLY_DEAD)
    if may_be_wrapper and (missing := tree.missing(path, guess.include)):
        return LeftOut(path, guess.language, f"cannot find {missing[0].text}; {ADVICE_ON_FOLDER}")
    has_main = shader or clues.has_main(tree.source(path).code)
    return LeftOut(path, guess.language, _NO_ENTRY_POINT) if has_main else None


def _with_settings(
    tree: Tree, guess: Guess, live: Live, entries: clues.Functions, are_own: bool, is_included: bool
) -> Guess:
    """Returns a guess with the plainest setting that makes a build take these entry points and no others.

    `are_own` says that they stand in the file itself, and `is_included` that another file includes it.
    """
    names, attributed = set(dict(entries)), live.attributed()
    if names == {"main"} and attributed <= names:
        return structs.replace(guess, stage=entries[0][1])
    sources = tree.reached(guess.path, guess.include).values()
    conditional = {
        found.function for source in sources for found in source.entry_attributes if found.conditional
    }
    # `entries` cannot name a function in a namespace, and would demand one that an `#if` may take away.
    if any("." in name for name in names) or (names == attributed and names & conditional):
        # A build finds these by their attributes, but in an included file only if that has a stage.
        return structs.replace(guess, stage=entries[0][1]) if is_included else guess
    is_plain = are_own and names >= {found.function for found in tree.source(guess.path).entry_attributes}
    return structs.replace(guess, entries=entries, needs_own_rule=not is_plain)


def _is_named_as_entry(function: str, named: str | None) -> bool:
    """Returns whether a function is named as entry points are, or its file's name gives a stage, `named`."""
    return bool(named or "main" in function.lower() or clues.stage_in_name(function))


def _is_called(function: str, codes: Iterable[str]) -> bool:
    """Returns whether any of these files' codes calls a function that it does not declare itself."""
    return any(re.search(rf"\b{function}\s*\(", code) and not declares(code, function) for code in codes)
