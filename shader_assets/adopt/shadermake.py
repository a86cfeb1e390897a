"""Reads a ShaderMake list, to the compiles that its lines ask for."""

import math
import re
from collections.abc import Collection, Iterator
from itertools import product

from msgspec import Struct

from shader_assets import limits
from shader_assets.errors import ConfigError
from shader_assets.spirv.target import STAGES

SHIFTS = "shifts = { s = 100, t = 200, b = 300, u = 400 }"
"""What ShaderMake adds to registers, unless its command line says otherwise."""
SHADER_MODEL = "6.5"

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
    source: str
    stage: str | None
    """None for the profile `lib`."""
    entry: str
    defines: dict[str, str]
    shader_model: str
    spirv_arguments: tuple[str, ...]
    dxil_arguments: tuple[str, ...]
    optimization: int | None
    folder: str
    suffix: str


class Line(Struct, frozen=True):
    number: int
    sources: tuple[str, ...] = ()
    """The files that it names, even if it has no compiles."""
    compiles: tuple[Compile, ...] = ()
    """None in a branch that is not taken."""
    problem: str = ""
    """Why it could not be read."""
    remark: str = ""


def is_list(text: str) -> bool:
    return bool(_SHADER_LINE.search(text))


def lines(text: str, defined: Collection[str]) -> Iterator[Line]:
    """`defined` has the macros of the command line."""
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
    return [word.replace('"', "") for word in _WORD.findall(line)]


def _expanded(text: str) -> Iterator[str]:
    """Braces multiply the text itself, so they may hold entry points, profiles or whole options."""
    choices = [part.split(",") if odd % 2 else [part] for odd, part in enumerate(_CHOICES.split(text))]
    if (count := math.prod(map(len, choices))) > limits.VARIANTS:
        raise ConfigError(f"{count} permutations are more than the limit of {limits.VARIANTS}")
    return map("".join, product(*choices))


def _sources(line: str) -> tuple[str, ...]:
    try:
        return tuple(_expanded(_words(line)[0]))
    except ConfigError:
        return ()


def _shader_line(number: int, line: str) -> Line:
    try:
        if "{" in _CHOICES.sub("", line):
            raise ConfigError("a { has no }")
        return Line(
            number, _sources(line), tuple(_compile(*_words(each) or [""]) for each in _expanded(line))
        )
    except ConfigError as error:
        return Line(number, _sources(line), problem=error.diagnostics[0].text)


def _options(words: Iterator[str]) -> dict[str, list[str]]:
    """Not by argparse, which takes no value that starts with a dash."""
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
    options = _options(iter(words))
    last = {name: values[-1] for name, values in options.items() if values}
    if (profile := last.get("profile", "").lower()) not in _STAGES:
        raise ConfigError(f"it needs -T with one of {', '.join(_STAGES)}")
    if not re.fullmatch("[0-9]{0,9}", level := last.get("optimization", "")):
        raise ConfigError(f"-O takes a number, not {level}")
    defines = (each.partition("=") for each in options["define"])
    return Compile(
        source,
        _STAGES[profile],
        last.get("entryPoint", "main"),
        {name: value if equals else "1" for name, equals, value in defines},
        last.get("shaderModel", SHADER_MODEL).replace("_", "."),
        tuple(" ".join(options["compilerOptionsSPIRV"]).split()),
        tuple(" ".join(options["compilerOptionsDXIL"]).split()),
        min(int(level), 3) if level else None,
        last.get("output", ""),
        last.get("outputSuffix", ""),
    )
