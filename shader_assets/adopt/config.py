"""Writes the text of shaders.toml for a `Draft`, with comments that say why each setting is there."""

import json
import string
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, product
from operator import attrgetter

from shader_assets.adopt import shadermake
from shader_assets.adopt.guess import Draft, Guess, Listed
from shader_assets.adopt.patterns import Globs, by_profile, literal
from shader_assets.adopt.permutations import define_table
from shader_assets.adopt.survey import is_source
from shader_assets.base.grouping import grouped
from shader_assets.compilers.unit import USUAL_SHIFTS
from shader_assets.errors import first_few, printable
from shader_assets.outputs.cpp.arrays import array_name
from shader_assets.project.discovery import extension, language_by_name
from shader_assets.project.model import PipelineMembers

_WIDTH = 100
SCHEMA = "shaders.schema.json"
"""The schema's file name. It stands beside shaders.toml, so that the link holds in every checkout."""
_ON_TARGETS = {
    (True, False): "# The versions of Vulkan to build for. Use the one that your program asks for.",
    (
        False,
        True,
    ): '# The targets to build for. To get SPIR-V too, add a version of Vulkan, such as "vulkan1.3".',
    (True, True): "# The targets to build for. Use the version of Vulkan that your program asks for.",
}
"""The comment on `targets`, by whether they have Vulkan and whether they have Direct3D."""
_FOR_VULKAN = (
    "# To run spirv-opt on every module, uncomment this line.",
    '# optimize = "performance"',
    "# Or do that only in `build --profile release`.",
    '# profiles.release = { optimize = "performance", strip = true }',
)
_FOR_DIRECT3D = (
    "# Direct3D gets shader model 6.6. To choose the oldest that your program supports, uncomment this line.",
    '# hlsl.shader_model = "6.0"',
)
_FOR_DIRECT3D_ALONE = (
    "# To get a C header for each module, as from DXC's -Fh and -Vn, uncomment these lines.",
    '# header_to = "CompiledShaders/{stem}.h"',
    '# header_variable = "g_p{stem}"',
)


def render(draft: Draft) -> str:
    """Returns the whole text of the shaders.toml for a draft."""
    sections = [
        _top(draft),
        _exclude(draft),
        _hlsl(draft),
        *_sets(draft),
        *_shadermake_rules(draft),
        *_rules(draft),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _value(value: object) -> str:
    """Returns a value as TOML on one line. The keys of a table must be identifiers."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_value(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)  # For printable text, JSON's strings are TOML's.


def _setting(key: str, value: object) -> list[str]:
    """Returns the TOML lines for `key = value`. Too long a table or list gets a line for each item."""
    line = f"{key} = {_value(value)}"
    if len(line) > _WIDTH and isinstance(value, dict):
        return [line for name, item in value.items() for line in _setting(f"{key}.{name}", item)]
    if len(line) > _WIDTH and isinstance(value, list):
        return [f"{key} = [", *(f"    {_value(item)}," for item in value), "]"]
    return [line]


def _settings(table: dict[str, object]) -> list[str]:
    """Returns the TOML lines for every setting in `table`."""
    return [line for key, value in table.items() for line in _setting(key, value)]


def _comment(text: str) -> list[str]:
    """Returns `text` as up to three comment lines, indented to stand inside a list."""
    return [f"    # {line}" for line in textwrap.wrap(printable(text), _WIDTH - 6, max_lines=3)]


def _wrapped_items(items: Iterable[str]) -> list[str]:
    """Returns the inner lines of a TOML list of strings: indented, with as many items on each as fit."""
    rows: list[str] = []
    for item in map(_value, items):
        if not rows or len(rows[-1]) + len(item) + 2 > _WIDTH:
            rows.append("   ")
        rows[-1] += f" {item},"
    return rows


def _list(key: str, items: Sequence[str]) -> list[str]:
    """Returns the TOML lines that set `key` to a list of strings: one line if it fits, or else wrapped."""
    line = f"{key} = {_value(list(items))}"
    return [line] if len(line) <= _WIDTH else [f"{key} = [", *_wrapped_items(items), "]"]


def _include_setting(include: Sequence[str]) -> list[str]:
    """Returns the lines of the `include` setting. A folder that starts with a space gets `./` to keep it."""
    return _list("include", [f"./{folder}" if folder.startswith(" ") else folder for folder in include])


def _top(draft: Draft) -> list[str]:
    """Returns the first lines of shaders.toml: the link to the schema, and the top-level settings."""
    lines = [
        f"#:schema ./{SCHEMA}",
        "# Settings for shader-assets. You can edit them freely. Paths are relative to this file.",
        "",
        _ON_TARGETS[draft.for_vulkan, draft.for_d3d12],
        *_list("targets", draft.targets),
    ]
    if draft.include:
        lines += [
            "# Folders to search for includes, after the including file's own.",
            *_include_setting(draft.include),
        ]
    if draft.defines:
        lines += ["# Macros that every shader gets.", *_setting("defines", define_table(draft.defines))]
    if draft.copy_to:
        lines += ["# Each build also copies every module to this path.", *_setting("copy_to", draft.copy_to)]
    if draft.out != "build":
        lines += [
            "# The output folder. It is not the usual build/, since you have shaders there.",
            f"out = {_value(draft.out)}",
        ]
    return [
        *lines,
        "",
        *_FOR_DIRECT3D * (draft.for_d3d12 and not draft.lists),
        *(_FOR_VULKAN if draft.for_vulkan else _FOR_DIRECT3D_ALONE),
        "# To generate code for your program, uncomment this line and keep what you need.",
        '# emit = ["cpp", "cpp-layout", "rust"]',
    ]


def _exclude(draft: Draft) -> list[str]:
    """Returns the lines of the top-level `exclude`, with a comment for each reason, or none if empty."""
    # By name, never by a wider glob, which would hide tomorrow's shaders.
    groups = {
        "These folders hold other tools' files.": [f"{literal(folder)}/**" for folder in draft.foreign],
        "These are include files, although they look like shaders.": [
            literal(file.path) for file in draft.shader_like_includes
        ],
    }
    for reason, files in sorted(grouped(draft.left_out, attrgetter("reason")).items()):
        groups[f"Left out: {reason}"] = [literal(file.path) for file in files]
    lines = [line for why, globs in groups.items() if globs for line in _comment(why) + _wrapped_items(globs)]
    return ["# Files that are not built.", "exclude = [", *lines, "]"] if lines else []


def _hlsl(draft: Draft) -> list[str]:
    """Returns the lines of the `[hlsl]` table, with the compiler and any register shifts, or none."""
    lines = []
    if draft.hlsl_compiler:
        why = '# The HLSL compiler. "dxc" needs DXC, while "slang" is built in but refuses some HLSL.'
        lines += [why, f"compiler = {_value(draft.hlsl_compiler)}"]
    if draft.lists and draft.for_vulkan:
        why = "# ShaderMake's defaults. If your build script passes --tRegShift and the like, put those here."
        lines += [why, shadermake.SHIFTS]
    elif draft.clashing:
        why = "# In Vulkan, b0, t0, s0 and u0 would be one binding. Your program must add these numbers too."
        lines += [why, USUAL_SHIFTS]
    return ["[hlsl]", *lines] if lines else []


def _without_clashes(shaders: Iterable[Guess]) -> list[list[Guess]]:
    """Returns the shaders split into as many sets as it takes for the C++ names in each set to differ.

    For example, `a-b.frag` and `a_b.frag` would give the same array. There is always at least one set.
    """
    sets: list[tuple[set[str], list[Guess]]] = []
    for shader in shaders:
        names = {array_name(path) + end for path in shader.modules or [shader.path] for end in ("", "_size")}
        if all(taken & names for taken, _ in sets):
            sets.append((set(), []))
        taken, members = next((taken, members) for taken, members in sets if not taken & names)
        taken.update(names)
        members.append(shader)
    return [members for _, members in sets] or [[]]


def _pipeline(pipeline: PipelineMembers) -> list[str]:
    """Returns the lines that list one pipeline's stages."""
    return _list(pipeline.name, [f"{path}:{entry}" if entry else path for path, entry in pipeline.members])


def _sets(draft: Draft) -> Iterator[list[str]]:
    """Yields the lines of each `[sets.NAME]` table: `shaders`, and further sets for clashing C++ names."""
    first, *others = _without_clashes(draft.shaders)
    guessed = (shader for shader in first if not shader.listed)  # A listed file's rule names it in full.
    unusual = sorted({extension(shader.path) for shader in guessed if not is_source(shader.path)})
    moved = [literal(shader.path) for members in others for shader in members]
    yield [
        "# A set is a named group of shaders, with its own output folder and generated code.",
        '# "**" matches every shader in this folder and below it.',
        "[sets.shaders]",
        *_list("sources", ["**", *(f"**/*.{end}" for end in unusual)]),
        *(_list("exclude", moved) if moved else []),
    ]
    if draft.pipelines:
        yield [
            "# Stages that are used together. Every build checks that their interfaces match.",
            "[sets.shaders.pipelines]",
            *(line for pipeline in draft.pipelines for line in _pipeline(pipeline)),
        ]
    # Letters, since a big set's further C++ files are told apart by numbers.
    suffixes = ("".join(word) for n in count(1) for word in product(string.ascii_lowercase, repeat=n))
    for members, suffix in zip(others, suffixes, strict=False):
        yield [
            "# These need a set of their own, since their C++ names would clash with those above.",
            f"[sets.shaders_{suffix}]",
            *_list("sources", [literal(shader.path) for shader in members]),
        ]


def _shadermake_rules(draft: Draft) -> Iterator[list[str]]:
    """Yields the lines of each `[[rules]]` table that comes from a ShaderMake list.

    Files with equal options share a rule for those. Each file also gets a rule by its own name for its entry
    points and variants: under a wider glob, `entries` skips those that an include defines. The rule of a file
    that was left out is written as a comment.
    """

    def rule(shader: Guess, listed: Listed, options: dict[str, object]) -> list[str]:
        """Returns the lines of one file's rule: its entry points, `options` and permutations."""
        table = (
            {"match": literal(shader.path), "entries": dict(shader.entries)} | options | listed.permutations
        )
        return [f"# From {printable(first_few(listed.places))}", "[[rules]]", *_settings(table)]

    listed = [(shader, shader.listed) for shader in draft.shaders if shader.listed]
    for members in grouped(listed, lambda pair: _value(pair[1].options)).values():
        paths = [literal(shader.path) for shader, _ in members]
        options = _settings(members[0][1].options)
        yield [
            "# The options that the ShaderMake list gives these files.",
            "[[rules]]",
            *_list("match", paths),
            *options,
        ]
    for shader, lines in listed:
        yield rule(shader, lines, {})
    for tried in (shader.tried for shader in draft.left_out if shader.tried):
        if tried.listed:
            origin, *text = rule(tried, tried.listed, {"language": tried.language} | tried.listed.options)
            yield [
                f"{origin}, to uncomment when you take the file out of `exclude`",
                *(f"# {line}" for line in text),
            ]


def _rules(draft: Draft) -> Iterator[list[str]]:
    """Yields the lines of each `[[rules]]` table for the guessed settings, one for each distinct value."""
    # Excluded files count as well: one that is let back in should not inherit a neighbour's settings.
    languages = {shader.path: shader.language for shader in draft.shaders + draft.left_out}
    files = [*languages, *draft.other_files]
    everything, shaders = Globs(files), Globs(languages)

    def rule(
        why: str, setting: list[str], members: Sequence[Guess], others: Globs | None, least: int = 2
    ) -> list[str]:
        """Returns a rule with the lines `setting`, whose globs match `members` and no other of `others`.

        Without `others`, it names each file. A wide glob must match at least `least` members.
        """
        paths = [shader.path for shader in members]
        globs = others.cover(paths, least) if others else list(map(literal, paths))
        return [f"# {why}", "[[rules]]", *_list("match", globs), *setting]

    def rules_for(name: str, why: str, others: Globs) -> Iterator[list[str]]:
        """Yields a rule for each value that shaders have in the field `name`, which is also the setting."""
        for value, members in grouped(draft.shaders, attrgetter(name)).items():
            if value:
                setting = _include_setting(value) if name == "include" else _setting(name, value)
                yield rule(why, setting, members, others)

    misnamed = (shader for shader in draft.shaders if shader.language != language_by_name(shader.path))
    for language, members in grouped(misnamed, lambda shader: shader.language).items():
        others = Globs(path for path in files if languages.get(path, language_by_name(path)) != language)
        yield rule(
            "The names of these files do not show their language.",
            [f'language = "{language}"'],
            members,
            others,
        )
    tried = [*draft.shaders, *(file.tried for file in draft.left_out if file.tried)]
    for stage in filter(None, dict.fromkeys(shader.stage for shader in draft.shaders)):
        why = "The stage of these files was guessed from their names and code."
        # One that is let back in needs its stage, and one whose `entries` all have it takes no harm.
        members = [shader for shader in tried if shader.stage == stage]
        same = {shader.path for shader in tried if set(dict(shader.entries).values()) == {stage}}
        profiles = Globs(set(files) - same, by_profile)
        setting, paths = _setting("stage", stage), [shader.path for shader in members]
        named = profiles.cover(paths, least=1)
        if named != sorted(map(literal, paths)) and len(named) <= len(everything.cover(paths)):
            yield rule(why, ["match_case = true", *setting], members, profiles, least=1)
        else:
            yield rule(why, setting, members, everything)
    guessed = (shader for shader in draft.shaders if not shader.listed)
    alike = grouped(guessed, lambda shader: (tuple(sorted(shader.entries)), shader.needs_own_rule))
    for (entries, by_name), members in alike.items():
        if entries:
            why = "These entry points were guessed from the code."
            yield rule(why, _setting("entries", dict(entries)), members, None if by_name else everything)
    yield from rules_for(
        "include", "These need their own include folders, since headers share a name.", shaders
    )
    yield from rules_for("library", "These have no main(), so they are compiled as libraries.", everything)
    why = "The blocks in these shaders need the device's scalarBlockLayout feature."
    yield from rules_for("scalar_layout", why, shaders)
    why = "These lack bindings or locations. The .json file beside each module has the numbers it gets."
    yield from rules_for("auto_bind", why, shaders)
    tuned = (shader for shader in draft.shaders if shader.hlsl)
    for members in grouped(tuned, lambda shader: frozenset(shader.hlsl.items())).values():
        why = "These do not compile without these options. Check them against your build script's."
        yield rule(why, _setting("hlsl", members[0].hlsl), members, None)
    libraries = [shader for shader in draft.shaders if shader.has_ray_stages and not shader.listed]
    if libraries and draft.for_d3d12:
        why = "Each of these is one library with all its ray tracing stages, as from DXC's -T lib."
        yield rule(why, ["one_module = true"], libraries, None)
    yield from rules_for("entry_name", "Entry points keep the names that your .spv files have.", shaders)
    for pattern, members in grouped(draft.shaders, lambda shader: shader.copy_to).items():
        if pattern != draft.copy_to:
            why = (
                "These have their .spv files here." if pattern else "These get no copy, as the path is taken."
            )
            yield rule(why, _setting("copy_to", pattern or False), members, shaders)
    built = Globs(shader.path for shader in draft.shaders)
    by_targets = grouped(
        draft.shaders,
        lambda shader: (tuple(draft.targets_of(shader)), shader.lack.reason if shader.lack else ""),
    )
    for (targets, reason), members in sorted(by_targets.items()):
        if reason:  # By name, so that tomorrow's shaders get both APIs. No GLSL ever will.
            why = textwrap.shorten(printable(f"Only for {targets[0]}: {reason}"), 2 * _WIDTH)
            is_glsl = all(shader.language == "glsl" for shader in members) and targets != ("d3d12",)
            yield rule(why, _list("targets", targets), members, built if is_glsl else None)
        elif list(targets) != draft.targets:
            why = "These need a later Vulkan for their stage or features."
            yield rule(why, _list("targets", targets), members, built)
