"""Prints a set's reloader in C++ or Rust: the text of the `reloader.*` files, with the program's own list."""

import os
from collections.abc import Callable

from shader_assets.engine.files import Digest
from shader_assets.kinds import BANNER, CPP_RELOAD, RUST_RELOAD
from shader_assets.outputs.cpp import syntax as cpp_syntax
from shader_assets.outputs.host import templates
from shader_assets.outputs.host.model import Generated, SetName
from shader_assets.outputs.rust import syntax as rust_syntax

_LITERAL_CHARACTERS = 2000
"""The most that one string literal holds. MSVC refuses those over 16 KB."""


def _template(suffix: str, set: SetName) -> tuple[str, str]:
    """Returns a `reloader.*` file in two parts: any `#include` lines at its start, and the rest."""
    text = templates.for_target(os.path.join(os.path.dirname(__file__), f"reloader{suffix}"), set.target)
    includes, _, rest = text.partition("\n\n")
    return (f"{includes}\n", rest) if text.startswith("#include") else ("", text)


def _literals(program: bytes, string: Callable[[str], str]) -> str:
    """Returns the elements of an array of strings that together are the program's list, one a line."""
    lines = (f"{line}\n" for line in program.decode().split("\n")[:-1])
    size = _LITERAL_CHARACTERS
    pieces = (line[start : start + size] for line in lines for start in range(0, len(line), size))
    return "".join(f"    {string(piece)},\n" for piece in pieces)


def cpp(set: SetName, index_start: str, digest: Digest, load: Callable[[], bytes]) -> list[Generated]:
    """Returns `<set>_reload.h` and `<set>_reload.cpp`. `load` gives the program's list, which has `digest`.

    The header has nothing of the shaders, so that no edit to one recompiles the code that includes it.
    Raises ShaderError if the set's namespace is not valid.
    """
    cpp_syntax.namespace(set)
    header, source = (set.name + suffix for suffix in CPP_RELOAD.suffixes)

    def render() -> bytes:
        """Returns the text of the source file."""
        (includes, body), string = _template(".cpp", set), cpp_syntax.string
        constants = (
            "namespace detail::reload {\n"
            f"const char* const set_path = {string(f'{set.target}/{set.name}')};\n"
            f"const char* const index_start = {string(index_start)};\n"
            f'const char* const built_with[] = {{\n{_literals(load(), string)}    "",\n}};\n}}\n\n'
        )
        body = cpp_syntax.in_namespace(set, constants + body)
        return f'{BANNER}#include "{header}"\n\n{includes}\n{body}'.encode()

    return [
        Generated(header, set, lambda: cpp_syntax.header(set, "RELOAD", *_template(".h", set))),
        Generated(source, (set, digest), render),
    ]


def rust(set: SetName, index_start: str, digest: Digest, load: Callable[[], bytes]) -> list[Generated]:
    """Returns `<set>_reload.rs`. `load` gives the program's list, which has `digest`."""

    def render() -> bytes:
        """Returns the text of the file."""
        (_, body), string, allow = _template(".rs", set), rust_syntax.string, rust_syntax.ALLOW
        return (
            f"{BANNER}\n{allow}\npub use self::reloader::{{Changes, Kept, Module, Reloader}};\n\n"
            f"{allow}\nmod reloader {{\n"
            f"const SET_PATH: &str = {string(f'{set.target}/{set.name}')};\n"
            f"const INDEX_START: &str = {string(index_start)};\n"
            f"static BUILT_WITH: &[&str] = &[\n{_literals(load(), string)}];\n\n{body}}}\n"
        ).encode()

    return [Generated(set.name + RUST_RELOAD.suffixes[0], (set, digest), render)]
