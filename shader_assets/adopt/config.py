"""A draft as the text of shaders.toml."""

import json
import string
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count, product
from typing import TypeVar

from shader_assets.adopt import shadermake
from shader_assets.adopt.guess import Draft, Guess, Listed
from shader_assets.adopt.patterns import cover, literal
from shader_assets.adopt.permutations import define_table
from shader_assets.adopt.survey import is_source
from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.errors import first_few, printable
from shader_assets.outputs.cpp.arrays import array_name
from shader_assets.project.discovery import extension, language_by_name

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
_WIDTH = 100
SCHEMA = "shaders.schema.json"
"""It stands beside shaders.toml, so that the link holds in every checkout."""


def render(draft: Draft) -> str:
    sections = [_top(draft), _exclude(draft), *_hlsl(draft), *_sets(draft), *_listed(draft), *_rules(draft)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # For printable text, JSON's strings are TOML's.


def _value(value: object) -> str:
    """On one line. Every key is an identifier."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_value(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _setting(key: str, value: object) -> list[str]:
    line = f"{key} = {_value(value)}"
    if len(line) > _WIDTH and isinstance(value, dict):
        return [line for name, each in value.items() for line in _setting(f"{key}.{name}", each)]
    if len(line) > _WIDTH and isinstance(value, list):
        return [f"{key} = [", *(f"    {_value(each)}," for each in value), "]"]
    return [line]


def _settings(table: dict[str, object]) -> list[str]:
    return [line for key, value in table.items() for line in _setting(key, value)]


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
        f"#:schema ./{SCHEMA}",
        "# Written by `shader-assets init`, and yours to edit. Paths are relative to this file.",
        "",
        "# Every shader is built for these, unless a rule says otherwise.",
        f'targets = ["vulkan1.{draft.vulkan}"]',
    ]
    if draft.include:
        lines += ["# Searched after the including file's own folder.", *_folders(draft.include)]
    if draft.defines:
        lines += ["# From the command line.", *_setting("defines", define_table(draft.defines))]
    if draft.copy_to:
        lines += ["# Where the committed modules are.", *_setting("copy_to", draft.copy_to)]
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
    if draft.lists:
        why = "# ShaderMake's defaults. If your build script passes --tRegShift and the like, put those here."
        yield [why, "[hlsl]", shadermake.SHIFTS]
    elif draft.clashing:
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
    guessed = (shader for shader in first if not shader.listed)  # A listed file's rule names it in full.
    unusual = sorted({extension(shader.path) for shader in guessed if not is_source(shader.path)})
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


def _listed(draft: Draft) -> Iterator[list[str]]:
    """Each file by its name: under a wider glob, `entries` skips those that an include defines."""

    def rule(shader: Guess, listed: Listed, options: dict[str, object]) -> list[str]:
        table = {"match": literal(shader.path), "entries": dict(shader.entries)} | options
        return [
            f"# {printable(first_few(listed.places))}",
            "[[rules]]",
            *_settings(table | listed.permutations),
        ]

    listed = [(shader, shader.listed) for shader in draft.shaders if shader.listed]
    for members in grouped(listed, lambda each: _value(each[1].options)).values():
        paths = [literal(shader.path) for shader, _ in members]
        options = _settings(members[0][1].options)
        yield ["# As ShaderMake compiles them.", "[[rules]]", *_list("match", paths), *options]
    for shader, lines in listed:
        yield rule(shader, lines, {})
    for tried in (each.tried for each in draft.left_out if each.tried):
        if tried.listed:
            origin, *text = rule(tried, tried.listed, {"language": tried.language} | tried.listed.options)
            yield [f"{origin}, for when the file leaves `exclude`", *(f"# {line}" for line in text)]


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
    guessed = (shader for shader in draft.shaders if not shader.listed)
    for entries, members in grouped(guessed, lambda shader: tuple(sorted(shader.entries))).items():
        if entries:
            yield rule("Guessed from the code.", _setting("entries", dict(entries)), members, everything)
    for include, members in grouped(draft.shaders, lambda shader: shader.include).items():
        if include:
            yield rule("Another header has the same name as theirs.", _folders(include), members, languages)
    if members := [shader for shader in draft.shaders if shader.library]:
        yield rule("No main(): compiled without linking.", ["library = true"], members, everything)
    if members := [shader for shader in draft.shaders if shader.scalar_layout]:
        why = "Their blocks need the device's scalarBlockLayout feature."
        yield rule(why, ["scalar_layout = true"], members, languages)
    if members := [shader for shader in draft.shaders if shader.auto_bind]:
        why = "They lack bindings or locations. The manifests have the numbers that they get."
        yield rule(why, ["auto_bind = true"], members, languages)
    for name, members in grouped(draft.shaders, lambda shader: shader.entry_name).items():
        if name:
            yield rule("As in the committed modules.", _setting("entry_name", name), members, languages)
    for pattern, members in grouped(draft.shaders, lambda shader: shader.copy_to).items():
        if pattern != draft.copy_to:
            why = "Where their committed modules are." if pattern else "The usual path is not theirs alone."
            yield rule(why, _setting("copy_to", pattern or False), members, languages)
    for vulkan, members in sorted(grouped(draft.shaders, lambda shader: shader.vulkan).items()):
        if vulkan > draft.vulkan:
            why = "Their stage or features need a later Vulkan."
            built = (shader.path for shader in draft.shaders)
            yield rule(why, [f'targets = ["vulkan1.{vulkan}"]'], members, built)
