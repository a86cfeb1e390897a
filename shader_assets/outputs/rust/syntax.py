"""Rust's rules for identifiers, type paths and string literals."""

import re
from functools import lru_cache

from shader_assets.outputs.host.names import Naming, escape, identifier, with_code_points

_KEYWORDS = """
    abstract as async await become box break const continue crate do dyn else enum extern false final fn
    for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static
    struct super trait true try type typeof unsafe unsized use virtual where while yield
"""
_PRIMITIVES = "bool str usize u8 u16 u32 u64 i8 i16 i32 i64 f32 f64"
# The empty name makes `escape` treat `_`, which is no identifier, as reserved.
_RESERVED = frozenset(["", *_KEYWORDS.split(), *_PRIMITIVES.split()])
# A static cannot share its name with a parameter, so these include the ones in `find`.
_OWN_NAMES = frozenset(
    {"Module", "modules", "find", "variants", "layout", "types", "pipelines", "shared_sets", "device_needs"}
    | {"layout_id", "shader_assets", "Option", "Some", "None", "name", "module", "index"}
)
_NOT_PLAIN = re.compile(r"[^\x20-\x7e]|[\"\\*]")
_ESCAPES = {"\n": "\\n", '"': '\\"', "\\": "\\\\"}

# `include!` takes no inner attributes, so each item at the top carries this.
ALLOW = "#[allow(dead_code, nonstandard_style, unused_imports, missing_docs, clippy::all)]"


@lru_cache(maxsize=4096)
def sanitize(text: str) -> str:
    """Returns a legal Rust identifier for a name in a shader: `type` gives `type_`."""
    return escape(identifier(text), _RESERVED)


def array_name(path: str) -> str:
    """Returns the Rust identifier for a module's path in its set: `fx/blur.comp` gives `fx_blur_comp`."""
    return escape(sanitize(with_code_points(path)), _OWN_NAMES)


NAMING = Naming("Rust", array_name, sanitize)


def type_path(name: str) -> str:
    """Returns the absolute path of one of the host's own types, which no generated name can hide."""
    return name if name.startswith("crate::") else f"::{name}"


def string(text: str) -> str:
    """Returns a Rust string literal for `text`, in plain ASCII on one line."""
    return '"' + _NOT_PLAIN.sub(lambda m: _ESCAPES.get(m[0]) or f"\\u{{{ord(m[0]):x}}}", text) + '"'
