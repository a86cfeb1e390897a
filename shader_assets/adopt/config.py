"""A draft as the text of shaders.toml."""

import json
import string
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count, product
from typing import TypeVar

from shader_assets.adopt.guess import Draft, Guess
from shader_assets.adopt.patterns import cover, literal
from shader_assets.adopt.survey import is_source
from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.emit.cpp import array_name
from shader_assets.errors import printable
from shader_assets.project.discovery import extension, language_by_name

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
_WIDTH = 100


def render(draft: Draft) -> str:
    sections = [_top(draft), _exclude(draft), *_hlsl(draft), *_sets(draft), *_rules(draft)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # For printable text, JSON's strings are TOML's.


def _comment(text: str) -> list[str]:
    return [f"    # {line}" for line in textwrap.wrap(printable(text), _WIDTH - 6, max_lines=3)]


def _rows(items: Iterable[str]) -> list[str]:
    rows: list[str] = []
    for item in map(_string, items):
        if not rows or len(rows[-1]) + len(item) + 2 > _WIDTH:
            rows.append("   ")
        rows[-1] += f" {item},"
    return rows


def _list(key: str, items: Sequence[str]) -> list[str]:
    line = f"{key} = [{', '.join(map(_string, items))}]"
    return [line] if len(line) <= _WIDTH else [f"{key} = [", *_rows(items), "]"]


def _folders(include: Sequence[str]) -> list[str]:
    return _list("include", [f"./{folder}" if folder.startswith(" ") else folder for folder in include])


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _top(draft: Draft) -> list[str]:
    lines = [
        "# Written by `shader-assets init`, and yours to edit. Paths are relative to this file.",
        "",
        "# Every shader is built for these, unless a rule says otherwise.",
        f'targets = ["vulkan1.{draft.vulkan}"]',
    ]
    if draft.include:
        lines += ["# Searched after the including file's own folder.", *_folders(draft.include)]
    if draft.out != "build":
        lines += ["# The default, build, holds shaders.", f"out = {_string(draft.out)}"]
    return [*lines, '# optimize = "performance"', '# emit = ["cpp", "cpp-layout", "rust"]']


def _exclude(draft: Draft) -> list[str]:
    # By name, never by a wider glob, which would hide tomorrow's shaders.
    groups = {
        "Filled by other tools.": [f"{literal(folder)}/**" for folder in draft.foreign],
        "Includes, although they look like shaders.": list(map(literal, draft.disguised)),
    }
    for reason, files in sorted(grouped(draft.left_out, lambda each: each.reason).items()):
        groups[f"Left out: {reason}"] = [literal(each.path) for each in files]
    lines = [line for why, globs in groups.items() if globs for line in _comment(why) + _rows(globs)]
    return ["exclude = [", *lines, "]"] if lines else []


def _hlsl(draft: Draft) -> Iterator[list[str]]:
    if draft.dxc:
        yield ["# Compiles the HLSL.", "[tools]", f"dxc = {_string(draft.dxc)}"]
    if draft.clashing:
        why = "# In Vulkan, b0, t0, s0 and u0 would be one binding. The host must add the same numbers."
        yield [why, "[hlsl]", USUAL_SHIFTS]


def _without_clashes(shaders: Iterable[Guess]) -> list[list[Guess]]:
    """The shaders in as many sets as it takes for each set's C++ names to differ."""
    sets: list[tuple[set[str], list[Guess]]] = []
    for shader in shaders:
        names = {array_name(path) + end for path in shader.modules or [shader.path] for end in ("", "_size")}
        home = next((each for each in sets if not each[0] & names), None)
        if home is None:
            sets.append(home := (set(), []))
        home[0].update(names)
        home[1].append(shader)
    return [members for _, members in sets] or [[]]


def _sets(draft: Draft) -> Iterator[list[str]]:
    first, *others = _without_clashes(draft.shaders)
    unusual = sorted({extension(shader.path) for shader in first if not is_source(shader.path)})
    moved = [literal(shader.path) for members in others for shader in members]
    yield [
        "# A set's shaders share one C++ header and namespace.",
        "[sets.shaders]",
        *_list("sources", ["**", *(f"**/*.{each}" for each in unusual)]),
        *(_list("exclude", moved) if moved else []),
    ]
    # Letters, since a big set's further C++ files are told apart by numbers.
    suffixes = ("".join(each) for n in count(1) for each in product(string.ascii_lowercase, repeat=n))
    for members, suffix in zip(others, suffixes, strict=False):
        yield [
            "# In C++ these have the same names as shaders above.",
            f"[sets.shaders_{suffix}]",
            *_list("sources", [literal(shader.path) for shader in members]),
        ]


def _rules(draft: Draft) -> Iterator[list[str]]:
    # Excluded files count as well: one that is let back in should not inherit a neighbour's settings.
    languages = {shader.path: shader.language for shader in draft.shaders}
    languages |= {each.path: each.language for each in draft.left_out}
    everything = [*languages, *draft.bystanders]

    def rule(why: str, setting: list[str], members: Sequence[Guess], others: Iterable[str]) -> list[str]:
        paths = {shader.path for shader in members}
        globs = cover(sorted(paths), (path for path in others if path not in paths))
        return [f"# {why}", "[[rules]]", *_list("match", globs), *setting]

    misnamed = (shader for shader in draft.shaders if shader.language != language_by_name(shader.path))
    for language, members in grouped(misnamed, lambda shader: shader.language).items():
        others = [path for path in everything if languages.get(path, language_by_name(path)) != language]
        yield rule("Their names do not show the language.", [f'language = "{language}"'], members, others)
    for stage, members in grouped(draft.shaders, lambda shader: shader.stage).items():
        if stage:
            yield rule("Guessed from names and code.", [f'stage = "{stage}"'], members, everything)
    for entries, members in grouped(draft.shaders, lambda shader: tuple(sorted(shader.entries))).items():
        if entries:
            table = ", ".join(f'{name} = "{stage}"' for name, stage in entries)
            yield rule("Guessed from the code.", [f"entries = {{ {table} }}"], members, everything)
    for include, members in grouped(draft.shaders, lambda shader: shader.include).items():
        if include:
            yield rule("Another header has the same name as theirs.", _folders(include), members, languages)
    if members := [shader for shader in draft.shaders if shader.library]:
        yield rule("No main(): compiled without linking.", ["library = true"], members, everything)
    if members := [shader for shader in draft.shaders if shader.scalar_layout]:
        why = "Their blocks need the device's scalarBlockLayout feature."
        yield rule(why, ["scalar_layout = true"], members, languages)
    for vulkan, members in sorted(grouped(draft.shaders, lambda shader: shader.vulkan).items()):
        if vulkan > draft.vulkan:
            why = "Their stage or features need a later Vulkan."
            built = (shader.path for shader in draft.shaders)
            yield rule(why, [f'targets = ["vulkan1.{vulkan}"]'], members, built)
