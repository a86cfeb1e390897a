"""C++'s rules for identifiers, namespaces, include guards and string literals."""

import os
import re
from functools import cache, lru_cache

from shader_assets.errors import ShaderError
from shader_assets.kinds import BANNER
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.host.names import escape, identifier

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename typeof union
    unsigned using virtual void volatile wchar_t while xor xor_eq std
"""
# From <windows.h>, Xlib, Qt, Objective-C and build systems. macros.txt has the object-like macros of
# the standard and POSIX headers and of <X11/X.h>, as `g++ -dM -E` lists them.
_PLATFORM_MACROS = """
    near far pascal cdecl small hyper interface NEAR FAR IN OUT OPTIONAL CONST VOID TRUE FALSE ERROR DELETE
    ABSOLUTE RELATIVE TRANSPARENT OPAQUE ALTERNATE WINDING DIFFERENCE IGNORE INFINITE CALLBACK DOMAIN
    OVERFLOW UNDERFLOW STRICT UNICODE WIN32 Bool Status True False emit signals slots foreach forever
    nil Nil YES NO DEBUG NDEBUG i386 stdin stdout stderr
"""
# Every Direct3D program includes <windows.h>. These are more of its macros that a shader may have as names.
_WINDOWS_MACROS = """
    ASPECTX ASPECTY BLACKNESS COLOR_BACKGROUND COLOR_HIGHLIGHT DEFAULT_QUALITY DUPLICATE HALFTONE INTERFACE
    MAXINT MAXUINT MAX_PATH MAX_PRIORITY MININT MIN_PRIORITY NO_DATA NO_ERROR NUMCOLORS PASSTHROUGH PLANES
    PURE REGISTERED SYNCHRONIZE TECHNOLOGY UNALIGNED WHITENESS DrawState DrawText
    LoadImage ctl1 environ
"""
_DIALOG_CONTROLS = {"chx cmb edt lst psh rad": 16, "frm grp ico rct": 4, "scr": 8, "stc": 32}
"""How many numbered macros, such as `rad1`, <windows.h> has for each prefix."""
_IMPLEMENTATION_NAME = re.compile(r"__\w*|_[A-Z][A-Z0-9_]*")
_NOT_PLAIN = re.compile(rb'[^ -~]|["\\?*]')


def _listed(file: str) -> list[str]:
    """Returns the words in a text file that lies beside this module."""
    # pathlib and importlib.resources take longer to import than a set takes to plan.
    with open(os.path.join(os.path.dirname(__file__), file), encoding="ascii") as names:
        return names.read().split()


@cache
def reserved() -> frozenset[str]:
    """Returns the words that generated C++ cannot use as identifiers: keywords and well-known macros."""
    return frozenset(_KEYWORDS.split() + _PLATFORM_MACROS.split() + _listed("macros.txt"))


@cache
def reserved_on_windows() -> frozenset[str]:
    """Returns the words that code for Direct3D must avoid as well as the `reserved` ones."""
    prefixes = ((prefix, count) for words, count in _DIALOG_CONTROLS.items() for prefix in words.split())
    controls = [f"{prefix}{n + 1}" for prefix, count in prefixes for n in range(count)]
    return frozenset(_WINDOWS_MACROS.split() + controls)


@lru_cache(maxsize=4096)
def sanitize(text: str) -> str:
    """Returns a legal C++ identifier for a name in a shader: `class` gives `class_`, `__x` gives `x__x`."""
    name = identifier(text)
    # The compiler's own macros, such as __LINE__ and _WIN32, are too many to list.
    return f"x{name}" if _IMPLEMENTATION_NAME.fullmatch(name) else escape(name, reserved())


def namespace(set: SetName) -> str:
    """Returns the C++ namespace for one set and target: `<set>::<target>`, or the set's `cpp_namespace`.

    Raises ShaderError if a part of `cpp_namespace` is no legal identifier.
    """
    if set.cpp_namespace is None:
        return f"{_outermost(set.name)}::{identifier(set.target)}"
    for part in set.cpp_namespace.split("::"):
        if identifier(part) != part or part in reserved():
            raise ShaderError(
                f"cpp_namespace {set.cpp_namespace!r} of set {set.name} is not a C++ namespace: "
                f"{part!r} is a keyword, a macro or no identifier"
            )
    return set.cpp_namespace


@lru_cache(maxsize=256)
def _outermost(name: str) -> str:
    """Returns the identifier for a namespace at global scope, where the C library's names are taken too."""
    # A namespace `time` or `gamma` cannot stand beside the C library's function of that name.
    return escape(identifier(name), reserved() | {"main", *_listed("globals.txt")})


def full_namespace(set: SetName) -> str:
    """Returns the set's fully qualified namespace, which no name in it can hide and no other set shares."""
    return f"::{namespace(set)}::{_inline(set)}" if set.cpp_namespace else f"::{namespace(set)}"


def _inline(set: SetName) -> str:
    """Returns the name of the inline namespace that keeps apart sets and targets with one `cpp_namespace`."""
    return identifier(f"{set.name}_{set.target}")


def in_namespace(set: SetName, body: str) -> str:
    """Returns the C++ text `body` wrapped in the set's namespace."""
    if set.cpp_namespace:
        # Several sets and targets may be given one namespace, and must still link into one program.
        body = f"inline namespace {_inline(set)} {{\n\n{body}\n}}\n"
    name = namespace(set)
    return f"namespace {name} {{\n\n{body}\n}}  // namespace {name}\n"


def guarded(set: SetName, kind: str, text: str) -> str:
    """Returns the C++ `text` inside an include guard, which is named after the set and the word `kind`."""
    guard = identifier(f"SHADER_ASSETS_{set.cpp_namespace or ''}_{set.name}_{set.target}_{kind}")
    guard = guard.replace("ASSETS__", "ASSETS_", 1)
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"


def header(set: SetName, kind: str, preamble: str, body: str) -> bytes:
    """Returns a whole C++ header: banner, include guard, `preamble`, and `body` inside the set's namespace.

    `kind` is a word, such as `LAYOUT`, that makes the guard differ from that of the set's other header.
    """
    return (BANNER + guarded(set, f"{kind}_H", f"\n{preamble}\n{in_namespace(set, body)}\n")).encode()


def string(text: str) -> str:
    """Returns a C++ string literal for `text` as UTF-8, in plain ASCII with no trigraph or comment delimiter.

    The escapes are octal because those end after three digits, whatever follows them.
    """
    escaped = _NOT_PLAIN.sub(lambda found: b"\\%03o" % ord(found[0]), text.encode())
    return f'"{escaped.decode()}"'
