"""Finds the cause of a compile in which Slang has crashed, or has stopped with an internal error.

It knows the valid code that does that to Slang 2026.12. Only Slang's checker is run, which survives it.
"""

import posixpath
import re
import zlib

from shader_assets.compilers.slang import compiler
from shader_assets.compilers.slang.attempt import STOP, first_match
from shader_assets.compilers.slang.messages import diagnostics
from shader_assets.compilers.slang.refusals import EXCHANGE, plain_atomics
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.text import Read
from shader_assets.spirv.target import TARGETS

_SWITCH = re.compile(rb"\bswitch\b(\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))")
_WRAPPER = b"""
#ifndef HAS_NAME
#define HAS_NAME
static T NAME<T>(T value) { return value; }
[deprecated("<a `bool`>")] static bool NAME(bool value) { return value; }
[deprecated("<a 64-bit integer>")] static int64_t NAME(int64_t value) { return value; }
[deprecated("<a 64-bit integer>")] static uint64_t NAME(uint64_t value) { return value; }
#endif
"""
"""A function to put around each `switch`'s value, so that Slang warns of the types that it fails on."""
_WARNING = re.compile(r"shader_assets_switch_\w+ has been deprecated: <(.*)>")
_QUALIFIER = r"(?:globallycoherent|coherent|volatile)\b"
_CALLED_KERNEL = (
    r"\[\s*(?i:numthreads)\b[^;{}]*?\][\w\s]+\s(\w+)\s*\("
    r"(?=[\s\S]*(?:[^\w\s.>]|\breturn\s|\belse\s)\s*\1\s*\()"
)
"""Matches a function with `[numthreads]` that later code calls."""
_KNOWN = (
    (
        "unknown type modifier",
        rf"(?:<|\btypedef|\btypealias\s+\w+\s*=)\s*{_QUALIFIER}",
        "Slang cannot make a memory qualifier part of a type; put it before the variable's whole type, as in "
        "`globallycoherent DescriptorHandle<RWTexture2D<float>> picture`",
    ),
    (
        "Unhandled global inst",
        r"\[\s*MaxIters[^;{]*\bfor\s*\([^;=]*=\s*[A-Za-z_]",
        "Slang's `bwd_diff` fails on a loop whose counter starts at a variable; count from 0, and add the "
        "start in the loop's body",
    ),
    (
        "crashed",
        _CALLED_KERNEL,
        "Slang has crashed, as it does on a call to a function that has `[numthreads]`; remove the "
        "attribute, or move the body into a plain function and call that",
    ),
)
"""Words of Slang's error, the code that causes it, and what to say."""


def cause(unit: Unit, read: Read, error: str) -> Diagnostic | None:
    """Returns an error at the code that has made Slang fail with the message `error`, if it is known."""
    files: dict[str, bytes] = {}
    read = compiler.reader(read, files)

    def probe(path: str) -> bytes | None:
        """Returns a file with the wrapper in each `switch`. The main file gains an error, to make no code."""
        if (text := read(path)) is None or path.endswith((COMPILED_MODULE, ".md")):
            return text
        name = b"shader_assets_switch_%08x" % zlib.crc32(text)
        text, count = _SWITCH.subn(rb"switch(%s\1)" % name, text)
        is_main = posixpath.normpath(path) == posixpath.normpath(unit.path)
        return text + _WRAPPER.replace(b"NAME", name) * bool(count) + f"\n{STOP}".encode() * is_main

    log = compiler.runner(unit)(compiler.arguments(unit), probe)[1]
    for words, pattern, text in _KNOWN:
        if words in error and (place := first_match(unit, files, pattern)):
            return Diagnostic(text, *place)
    for message in diagnostics(log):
        if match := _WARNING.search(message.text):
            text = f"Slang fails on a `switch` on {match[1]}; convert the value to `int`, or use `if`"
            return Diagnostic(text, message.path and posixpath.normpath(message.path), message.line)
    is_old = "crashed" in error and not TARGETS[unit.target].is_dxil and TARGETS[unit.target].spirv < 4
    return (
        Diagnostic(plain_atomics(unit), *at)
        if is_old and (at := first_match(unit, files, EXCHANGE))
        else None
    )
