"""Refuses the Slang code for which Slang 2026.12 gives a wrong module that cannot be repaired."""

import re
from collections.abc import Iterator

from shader_assets.compilers.slang.attempt import STOP, Attempt, reading_code
from shader_assets.compilers.slang.messages import diagnostics
from shader_assets.compilers.unit import Unit
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import TARGETS

_SWIZZLE = r"\.\s*([xyzw]{1,4}|[rgba]{1,4})\b"
_CHAIN = re.compile(rf"{_SWIZZLE}(?=[\s)]*{_SWIZZLE})")
"""Matches the first of two swizzles in a row, or of members with such names."""
_MAY_HAVE_CHAIN = re.compile(rf"{_SWIZZLE}[\s)]*{_SWIZZLE}|#\s*define\b(?:.*\\\r?\n)*.*{_SWIZZLE}".encode())
_OF_A_MATRIX = re.compile(rf"\.\s*_m?\d\w*(?:[\s)]|{_SWIZZLE})*\Z")
"""Matches the code before swizzles that start with one of a matrix, which Slang gets right."""
_NO_MEMBER, _NOT_WRITABLE = "E30027", ("E30011", "E30047")
EXCHANGE = r"\bInterlockedExchange\w*\s*\(|\.\s*exchange\s*\("


def plain_atomics(unit: Unit) -> str:
    """Returns the error for the atomic operations that Slang lacks on buffers before SPIR-V 1.4."""
    return (
        f"for {unit.target}, Slang has no atomic exchange, `load` or `store` in a buffer; build for "
        "vulkan1.2 or later, or use another operation, such as a compare-exchange or `or(0)`"
    )


def refuse_faults(attempt: Attempt, spirv: bytes) -> None:
    """Raises ShaderError if the module that Slang gave, `spirv`, is wrong in one of the ways known here."""
    if TARGETS[attempt.unit.target].spirv < 4 and attempt.mentions("Atomic", "InterlockedExchange"):
        words = [re.sub(r"^spirv_1_\d$", "spirv_1_4", word) for word in attempt.words]
        newer = attempt.run(words, attempt.read)[0]
        if newer and _atomic_accesses(newer) > _atomic_accesses(spirv):
            raise attempt.error(plain_atomics(attempt.unit), rf"{EXCHANGE}|\.\s*(load|store)\s*\(")
    refuse_written_chains(attempt)


def refuse_written_chains(attempt: Attempt) -> None:
    """Raises ShaderError if a shader writes through a swizzle of a swizzle, which is wrong on any target."""
    texts = [
        *attempt.files.values(),
        *(f"#define {word}".encode() for word in attempt.words if word[:2] == "-D"),
    ]
    if attempt.unit.language == "slang" and any(map(_MAY_HAVE_CHAIN.search, texts)):
        for first, second in _written_chains(attempt):
            single = "".join(first["xyzwrgba".index(letter) % 4] for letter in second)
            raise attempt.error(
                "Slang writes to the wrong component through a swizzle of a swizzle; "
                f"for `.{first}.{second}` write `.{single}`",
                rf"\.\s*{first}[\s)]*\.\s*{second}\b",
            )


def _atomic_accesses(spirv: bytes) -> int:
    """Returns the number of atomic loads, stores and exchanges in a module."""
    return sum(Op.AtomicLoad <= i.op <= Op.AtomicExchange for i in Module.parse(spirv).instructions())


def _written_chains(attempt: Attempt) -> Iterator[tuple[str, ...]]:
    """Yields both names of each swizzle of a swizzle that is written to: `zw` and `y` for `v.zw.y = 1`.

    Only types tell a swizzle from a member, so Slang is asked. Each first name becomes one that repeats a
    component, such as `zz`, at the start of a line. A struct has no such member, and a vector cannot be
    written to through it. The errors say which.
    """
    code = {path: " ".join(text.split("\n")) for path, text in attempt.code.items()}
    chains = {
        path: [
            chain
            for chain in _CHAIN.finditer(text)
            if not _OF_A_MATRIX.search(text, max(chain.start() - 99, 0), chain.start())
        ]
        for path, text in code.items()
    }
    while any(chains.values()):
        probes = code | {attempt.unit.path: code[attempt.unit.path] + STOP}
        for path, found in chains.items():
            for chain in reversed(found):
                probe = chain[1][0] * max(2, len(chain[1]))
                probes[path] = f"{probes[path][: chain.start()]}\n.{probe}{probes[path][chain.end(1) :]}"
        log = attempt.run(attempt.words, reading_code(probes, attempt.files, attempt.read))[1]
        errors = [
            (error.text.partition(":")[0], error.path, chains[error.path][error.line - 2])
            for error in diagnostics(log)
            if error.path in chains and error.line and error.line > 1
        ]
        # An error in a module keeps Slang from checking those that import it, so the members go first.
        if not (members := [(path, chain) for number, path, chain in errors if number == _NO_MEMBER]):
            yield from (chain.groups() for number, _, chain in errors if number in _NOT_WRITABLE)
            return
        chains = {
            path: [chain for chain in found if (path, chain) not in members] for path, found in chains.items()
        }
