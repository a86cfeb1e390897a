"""SPIRV-Tools through its programs, with the messages that its C API gives."""

import re
from collections.abc import Sequence
from pathlib import Path

from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.toolchain import install, native

_START = re.compile(r"^(error|warning|info): (?:line \d+: |(\d+): \d+: |\d+: )?", re.MULTILINE)
_LEVELS: dict[str, Level] = {"error": "error", "warning": "warning", "info": "note"}


def _run(program: Path | str, words: Sequence[str], data: bytes) -> tuple[bytes | None, list[Diagnostic]]:
    """What the program writes to `out`, or None if it fails, and its messages."""
    with native.sandbox({"in": data}) as root:
        done, log = native.run(program, [*words, "in"], root)
        output = (root / "out").read_bytes() if done and "out" in words else b""
    other, *parts = _START.split(log.replace("\r\n", "\n"))
    messages = [Diagnostic(other.strip(), level="warning" if done else "error")] if other.strip() else []
    for word, line, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        messages.append(Diagnostic(text.strip(), line=int(line or 1), level=_LEVELS[word]))
    return output if done else None, messages


def _last(messages: Sequence[Diagnostic]) -> Diagnostic:
    return messages[-1] if messages else Diagnostic("SPIRV-Tools gave no reason", line=1)


def complaint(spirv: bytes, env: str, scalar_layout: bool, relaxed_layout: bool) -> str | None:
    """Why spirv-val refuses the module, if it does."""
    rules = {"--scalar-block-layout": scalar_layout, "--relax-block-layout": relaxed_layout}
    words = ["--target-env", env, *(flag for flag, is_set in rules.items() if is_set)]
    output, messages = _run(install.program("spirv-val"), words, spirv)
    return _last(messages).text if output is None else None


def optimize(
    spirv: bytes, flags: Sequence[str], env: str, program: str | None
) -> tuple[bytes | None, list[Diagnostic]]:
    words = [f"--target-env={env}", "--skip-validation", *flags, "-o", "out"]
    output, messages = _run(program or install.program("spirv-opt"), words, spirv)
    return output, [Diagnostic(f"spirv-opt: {each.text}", level=each.level) for each in messages]


def assemble(text: bytes, env: str, path: str | None) -> bytes:
    output, messages = _run(install.program("spirv-as"), ["--target-env", env, "-o", "out"], text)
    if output is None:
        raise ShaderError(_last(messages).text, path, _last(messages).line)
    return output
