"""HLSL to SPIR-V, by a DXC that the user names."""

import re

from shader_assets.compilers import programs
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, TARGETS

_MESSAGE = re.compile(r"^(.*?):(\d+):\d+: (?:fatal )?(error|warning): (.*)", re.MULTILINE)
_KEEP_DECLARED = ("-fspv-preserve-bindings", "-fspv-preserve-interface")


def _arguments(unit: Unit) -> list[str]:
    profile = STAGES[unit.stage].profile if unit.stage and unit.entry else None
    env = "universal1.5" if unit.options.library else f"vulkan1.{min(TARGETS[unit.target].vulkan, 3)}"
    words = ["-spirv", f"-fspv-target-env={env}", "-T", f"{profile or 'lib'}_6_6"]
    if profile and unit.entry:
        words += ["-E", unit.entry]
    if unit.options.debug:
        words.append("-Zi")
    if unit.options.scalar_layout:
        words.append("-fvk-use-scalar-layout")
    return [*words, *unit.search_and_defines(), unit.argument()]


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    words = _arguments(unit)
    spirv, log = programs.run(unit, "-Fo", words, read)
    found = [Diagnostic(text, path, int(line), level) for path, line, level, text in _MESSAGE.findall(log)]
    messages = programs.with_include_chains(unit, found, read)
    if spirv is None:
        raise programs.failure(messages, log)
    declared = programs.run(unit, "-Fo", [*words, *_KEEP_DECLARED], read)[0] if unit.entry else None
    return Compiled(spirv, messages, declared)
