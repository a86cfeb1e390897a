"""Parses a list file of NVIDIA's ShaderMake, to the compiles that its lines ask for.

A line looks like `blur.hlsl -T cs -E main -D RADIUS={1,2}`, where braces give one compile for each value.
"""

import math
import re
from collections.abc import Collection, Iterator
from itertools import product

from msgspec import Struct

from shader_assets import limits
from shader_assets.errors import ConfigError
from shader_assets.spirv.target import STAGES

SHIFTS = "shifts = { s = 100, t = 200, b = 300, u = 400, spaces = 8, slang = true }"
"""The line of `[hlsl]` for what ShaderMake adds to registers, unless its command line says otherwise."""
SHADER_MODEL = "6.5"
"""ShaderMake's default."""
EXTENSIONS = ("-fspv-extension=SPV_EXT_descriptor_indexing", "-fspv-extension=KHR")
"""The arguments with which ShaderMake limits DXC's SPIR-V extensions. Its `--spirvExt` permits more."""

_STAGES = {stage.profile: stage.name for stage in STAGES.values() if stage.profile} | {"lib": None}
_SHORT_OPTIONS = {
    "T": "profile",
    "E": "entryPoint",
    "D": "define",
    "o": "output",
    "O": "optimization",
    "s": "outputSuffix",
    "m": "shaderModel",
}
_OPTIONS = (*_SHORT_OPTIONS.values(), "compilerOptionsDXIL", "compilerOptionsSPIRV")
_SHADER_LINE = re.compile(
    rf"(?im)^[ \t]*[^\s#].*[ \t](?:-T[ \t]*|--profile[ \t=]+)[\"{{]?(?:{'|'.join(_STAGES)})\b"
)
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_CHOICES = re.compile(r"\{([^}]*)\}")


class Compile(Struct, frozen=True):
    """One compile that a line of a ShaderMake list asks for, after its braces have been expanded."""

    source: str
    stage: str | None
    """None for the profile `lib`."""
    entry: str
    defines: dict[str, str]
    shader_model: str
    spirv_arguments: tuple[str, ...]
    dxil_arguments: tuple[str, ...]
    optimization: int
    """The level of `-O`, from 0 to 3."""
    folder: str
    """The output folder of `-o`, or empty."""
    suffix: str
    """The output suffix of `-s`, or empty."""


class Line(Struct, frozen=True):
    """What one line of a ShaderMake list gives: compiles, a problem, or a remark for the report."""

    number: int
    sources: tuple[str, ...] = ()
    """The files that it names, even if it has no compiles."""
    compiles: tuple[Compile, ...] = ()
    """Empty in a branch that is not taken."""
    problem: str = ""
    """Why the line could not be read, or empty."""
    remark: str = ""


def is_list(text: str) -> bool:
    """Returns whether a file's text is a ShaderMake list: it has a line such as `blur.hlsl -T cs`."""
    return bool(_SHADER_LINE.search(text))


def lines(text: str, defined: Collection[str]) -> Iterator[Line]:
    """Yields what each shader line of a ShaderMake list asks for, and problems or remarks on directives.

    `defined` has the macros of the command line, which decide each `#ifdef`. A line in a branch that is not
    taken gives only its sources. One under a condition that ShaderMake does not know gives a problem.
    """
    branches: list[tuple[int, bool | None]] = []  # Each open condition's line, and its value if it is known.
    for number, whole in enumerate(text.split("\n"), 1):
        if not (line := re.sub(r"(?:^|\s)//.*", "", whole).strip()):
            continue
        reached = all(taken is not False for _, taken in branches)
        if not (directive := re.fullmatch(r"#\s*([a-z]*)\s*(.*)", line)):
            unknown = [start for start, taken in branches if taken is None]
            if reached and unknown:
                yield Line(number, _sources(line), problem=f"it depends on line {unknown[0]}")
            else:
                yield _shader_line(number, line) if reached else Line(number, _sources(line))
        elif (word := directive[1]) == "ifdef" and directive[2].isidentifier():
            branches.append((number, taken := directive[2] in defined))
            if reached:
                remark = f"took {directive[2]} as defined" if taken else f"took {directive[2]} as undefined"
                yield Line(number, remark=remark if taken else f"{remark}; -D {directive[2]} defines it")
        elif word == "if" and directive[2] in ("0", "1"):
            branches.append((number, directive[2] == "1"))
        elif word in ("else", "endif") and not branches:
            yield Line(number, problem=f"#{word} has no #if")
        elif word == "endif":
            branches.pop()
        elif word == "else":
            start, value = branches.pop()
            branches.append((start, None if value is None else not value))
        else:
            if word.startswith("el") and branches:
                branches.pop()
            if word.startswith(("if", "el")):
                branches.append((number, None))
            yield Line(number, problem="ShaderMake knows only #ifdef NAME, #if 0, #if 1, #else and #endif")
    for start, _ in branches:
        yield Line(start, remark="this condition has no #endif, so it holds to the end of the file")


def _words(line: str) -> list[str]:
    """Returns a line split at spaces, where double quotes hold words together and are then dropped."""
    return [word.replace('"', "") for word in _WORD.findall(line)]


def _expanded(text: str) -> Iterator[str]:
    """Returns every text that the braces in `text` give: `-D A={0,1}` gives `-D A=0` and `-D A=1`.

    Braces multiply the text itself, so they may hold entry points, profiles or whole options. Raises
    ConfigError if there would be more texts than a shader may have variants.
    """
    choices = [part.split(",") if odd % 2 else [part] for odd, part in enumerate(_CHOICES.split(text))]
    if (count := math.prod(map(len, choices))) > limits.VARIANTS:
        raise ConfigError(f"{count} permutations are more than the limit of {limits.VARIANTS}")
    return map("".join, product(*choices))


def _sources(line: str) -> tuple[str, ...]:
    """Returns the files that a line's first word names, with its braces expanded. Too many give none."""
    try:
        return tuple(_expanded(_words(line)[0]))
    except ConfigError:
        return ()


def _shader_line(number: int, line: str) -> Line:
    """Returns the compiles of a line that is no directive, or else the reason why it cannot be read."""
    try:
        if "{" in _CHOICES.sub("", line):
            raise ConfigError("a { has no }")
        return Line(
            number, _sources(line), tuple(_compile(*_words(text) or [""]) for text in _expanded(line))
        )
    except ConfigError as error:
        return Line(number, _sources(line), problem=error.diagnostics[0].text)


def _options(words: Iterator[str]) -> dict[str, list[str]]:
    """Returns all the values that a line's words give each option, by the option's long name.

    Raises ConfigError for an unknown option or a missing value. It does not use argparse, which takes no
    value that starts with a dash.
    """
    options: dict[str, list[str]] = {name: [] for name in _OPTIONS}
    for word in words:
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
        else:
            name, value = _SHORT_OPTIONS.get(word[1:2], "") if word.startswith("-") else "", word[2:]
        if name not in options:
            raise ConfigError(f"{word} is no option of a ShaderMake list")
        if (given := value or next(words, None)) is None:
            raise ConfigError(f"{word} has no value")
        options[name].append(given)
    return options


def _compile(source: str, *words: str) -> Compile:
    """Returns the compile that one expanded line's words ask for. Raises ConfigError for wrong options."""
    options = _options(iter(words))
    last = {name: values[-1] for name, values in options.items() if values}
    if (profile := last.get("profile", "").lower()) not in _STAGES:
        raise ConfigError(f"it needs -T with one of {', '.join(_STAGES)}")
    if not re.fullmatch("[0-9]{0,9}", level := last.get("optimization", "")):
        raise ConfigError(f"-O takes a number, not {level}")
    defines = (define.partition("=") for define in options["define"])
    return Compile(
        source,
        _STAGES[profile],
        last.get("entryPoint", "main"),
        {name: value if equals else "1" for name, equals, value in defines},
        last.get("shaderModel", SHADER_MODEL).replace("_", "."),
        tuple(" ".join(options["compilerOptionsSPIRV"]).split()),
        tuple(" ".join(options["compilerOptionsDXIL"]).split()),
        min(int(level or 3), 3),
        last.get("output", ""),
        last.get("outputSuffix", ""),
    )
