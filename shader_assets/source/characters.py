"""Deals with the invisible and look-alike characters that code picks up from web pages and word processors.

Compilers disagree on these, and some misread them in silence: Slang takes `#ifdef FOG` with a no-break space
after it for a test of another macro. So invisible ones are taken out before any compiler sees them. A visible
one, such as a curly quote, stays for the compiler to refuse, and `describe` names it.

Text here is decoded with `surrogateescape`, so a byte that is not UTF-8 is a surrogate.
"""

import re

from shader_assets.base import memo
from shader_assets.source import lexer

# Each has its byte of Windows-1252 at the end.
_SPACES = r"\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\u3164\uffa0\udca0"
_WIDTHLESS = r"\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\udcad"
_INVISIBLE = rf"[{_SPACES}{_WIDTHLESS}]"
_JOINER_IN_A_WORD = r"(?<=[\u0620-\u0dff])[\u200c\u200d]"
"""Persian and the scripts of India spell words with these."""
_HEADER = r"(?:(?<=include)|(?<=include\s)|#[ \t]*define[ \t]+\w+)[ \t(]*<[^>\n]*>"
"""The name of a file in angle brackets, also in `__has_include` and as a macro's value."""
_LOOKS_LIKE = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
    '"': "\u201c\u201d\u201e\u2033\xab\xbb",
    "'": "\u2018\u2019\u201a\u2032\xb4",
    "*": "\xd7\u2217\xb7\u22c5",
    "/": "\xf7\u2044\u2215",
    "<=": "\u2264",
    ">=": "\u2265",
    "!=": "\u2260",
}


def as_it_looks(code: bytes) -> bytes:
    """Returns code with a plain space for each of Unicode's, and without the characters that have no width.

    Comments, literals and the names of includes stay as they are, and so does every line's number.
    """
    if code.isascii() or not re.search(_INVISIBLE, text := code.decode(errors="surrogateescape")):
        return code
    return _without_invisible(text)


@memo.by_text
def _without_invisible(text: str) -> bytes:
    """Returns `as_it_looks` of a text. Many compiles read one header, which is lexed only once."""

    def replaced(match: re.Match[str]) -> str:
        """Returns what stands for a run of invisible characters, and any other match as it is."""
        if not match["run"]:
            return match[0]
        ends_line = text.startswith("\n", match.end())  # A backslash before it still continues the line.
        return " " if re.search(f"[{_SPACES}]", match[0]) and not ends_line else ""

    pattern = rf"(?s){lexer.NOT_CODE}|'[^\0-\x7f]'|{_HEADER}|{_JOINER_IN_A_WORD}|(?P<run>{_INVISIBLE}+)"
    return re.sub(pattern, replaced, text).encode(errors="surrogateescape")


def is_invisible(character: str) -> bool:
    """Returns whether a character beyond ASCII shows as a space, or not at all."""
    return bool(re.match(_INVISIBLE, character))


def first_odd(text: str, what: str) -> str:
    """Returns the end of a message that names the first character beyond ASCII in `text`, if there is one.

    `what` is what the message calls that text, as in "; the line has U+00A0 NO-BREAK SPACE".
    """
    return next((f"; {what} has {describe(odd)}" for odd in text if not odd.isascii()), "")


def describe(character: str) -> str:
    """Returns an odd character for a message, such as "U+2212 MINUS SIGN in place of `-`"."""
    import unicodedata

    if "\udc80" <= character <= "\udcff":
        byte = character.encode(errors="surrogateescape")
        meant = byte.decode("cp1252", "ignore")
        return f"the byte 0x{byte[0]:X}, which is not UTF-8" + (
            meant and f" (in Windows-1252, {describe(meant)})"
        )
    if unicodedata.category(character) == "Cc":
        return f"the control character U+{ord(character):04X}"
    usual = next((plain for plain, others in _LOOKS_LIKE.items() if character in others), None)
    usual = usual or unicodedata.normalize("NFKC", character).strip()
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    return f"{name} in place of `{usual}`" if usual and usual.isascii() else name
