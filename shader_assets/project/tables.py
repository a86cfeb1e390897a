"""The tables of shaders.toml that give a project its structure: the top level, a set, a rule, a profile.

The settings that only `load.py` uses are declared here. Those that the rest of the build uses are fields of
structs in `model.py`, and this file has their irregular forms. `forms.py` explains both.
"""

import re
from collections import Counter
from functools import cached_property, partial

from shader_assets import kinds
from shader_assets.base.suggestions import did_you_mean
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import ConfigError
from shader_assets.project import forms
from shader_assets.project.forms import PATH, TEXT, Form, Setting, by_name, fields_of, list_of
from shader_assets.project.globs import Glob, GlobIndex, way_out
from shader_assets.project.model import HostTypes, ProjectSettings, SetSettings, SharedSetSettings
from shader_assets.project.node import Node
from shader_assets.project.settings import Layer

Globs = tuple[tuple[Glob, Node], ...]
"""Each glob with its place in shaders.toml, for the warning that it matches nothing."""


def _glob(node: Node) -> tuple[Glob, Node]:
    """Returns a glob as seen from the project's folder, with the node that it came from."""
    if way_out(pattern := node.path()) or pattern.startswith("~/"):
        from shader_assets.project.outside import from_project

        pattern = from_project(pattern, node.root)
    try:
        return Glob(pattern), node
    except ConfigError as error:
        node.refuse(error.diagnostics[0].text)


def _namespace(node: Node) -> str:
    """Returns a C++ namespace's name, which may be nested."""
    if not re.fullmatch(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", node.text(), re.ASCII):
        node.expected('a C++ namespace such as "engine::shaders"')
    return node.text()


def _time_of_day(node: Node) -> tuple[int, int]:
    """Returns the hour and minute of text such as "02:30", or of a TOML time."""
    clock = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(node.value).strip())
    return (int(clock[1]), int(clock[2])) if clock else node.expected('a time such as "02:30"')


def _time_zone(node: Node) -> str:
    """Returns the name of an IANA time zone that this machine knows."""
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(node.text()).key
    except (KeyError, ValueError, OSError):
        advice = did_you_mean(node.text(), available_timezones(), likeness=0.85)
        node.expected('an IANA time zone such as "UTC" or "Europe/Berlin"', advice)


GLOBS = list_of(Form(_glob, TEXT.shape))
FORMATS = forms.formats(
    kinds.FORMATS,
    'add "d3d12" to `targets`, as in targets = ["vulkan1.3", "d3d12"]; the files then go to d3d12/ in the '
    "output folder",
)
NAMESPACE = Form(_namespace, TEXT.shape)
FILE_COUNT = Form(partial(Node.count, least=1, most=1024), {"type": "integer", "minimum": 1, "maximum": 1024})
TIME_OF_DAY = Form(_time_of_day, TEXT.shape, spell=lambda time: f"{time[0]:02}:{time[1]:02}")
TIME_ZONE = Form(_time_zone, TEXT.shape)
ASSET_SCOPE = forms.choice(["shader", "set"])


class RuleTable(Layer):
    """An item of `rules`: build settings for the shaders that some globs match."""

    match = Setting[Globs](GLOBS, required="a rule needs `match`, a glob or a list of globs")
    """Globs for the shaders that a rule applies to. Every rule needs it. A glob starts at the project's
    folder, so `"*.frag"` matches only there and `"**/*.frag"` matches at any depth. The name of a folder
    matches everything below it."""
    match_case = Setting[bool](bool, False)
    """Whether the globs of `match` tell capital letters from small ones, on every system.

        [[rules]]
        match = "**/*PS.hlsl"    # blurPS.hlsl, but not mipmaps.hlsl
        match_case = true
        stage = "fragment"
    """


class SharedTable(Layer):
    """What may stand both in a set and, for all sets, at the top level or in a profile."""

    exclude = Setting[Globs](GLOBS, [])
    """Globs for files that are not to be built. Those of a set or a profile are added to those at the top.

        exclude = ["third_party", "**/*_old.frag"]
    """
    rules = Setting[tuple[RuleTable, ...]](list_of(Form(RuleTable, RuleTable.shape(), name="rule")), [])
    """Settings for only some of the shaders. Each rule has `match`, which chooses the shaders, and the
    settings to give them. A later rule wins over an earlier one. A rule inside a set is written
    `[[sets.NAME.rules]]`, and wins over those at the top. One in a profile, `[[profiles.NAME.rules]]`, wins
    over both.

        [[rules]]
        match = "post/*.frag"
        defines = { HDR = 1 }
    """
    host_types = Setting[dict[str, HostTypes] | None]("host_types.HOST_TYPES")
    """The vector and matrix types that generated structs use in place of plain arrays. Give `"glm"` for C++,
    `"glam"` for Rust, a list of both, or a table that names your own types. What a set says for a language
    replaces what the top says for it.

        [host_types.cpp]
        include = "engine/math.h"
        vec3 = "engine::Vec3"
        vec4 = { name = "engine::Vec4", align = 16 }
    """

    @cached_property
    def exclude_index(self) -> GlobIndex[Node]:
        """The globs of `exclude`, to look paths up in."""
        return GlobIndex(self.exclude)

    @cached_property
    def rule_index(self) -> GlobIndex[RuleTable]:
        """The globs of `rules`, each with its rule, to look paths up in."""
        return GlobIndex(
            (Glob(glob.pattern, match_case=True) if rule.match_case else glob, rule)
            for rule in self.rules
            for glob, _ in rule.match
        )


class SetTable(SharedTable, also=fields_of(SetSettings)):
    """A `[sets.NAME]` table."""

    sources = Setting[Globs](GLOBS, "**")
    """Globs for the shaders of a set, from the project's folder. A `.spv` file, or a file with an unusual
    extension, counts as a shader only if a glob spells out that extension, as `"**/*.spv"` does. A glob may
    lead outside the folder, with `..` or as an absolute path.

        [sets.game]
        sources = ["**", "../engine/shaders/**"]
    """
    pipelines = Setting[dict[str, Node]](Form(Node.table, by_name(list_of(TEXT))), {})
    """The shaders that you use together in each pipeline, under a name of your choice. The build checks that
    their stages fit together. List a file to use its entry points, or write `"blur.hlsl:CSMain"` to use one.

        [sets.forward.pipelines]
        lit = ["forward/mesh.vert", "forward/lit.frag"]
    """


def _sets(node: Node) -> dict[str, SetTable]:
    """Returns each set's table by the set's name, and refuses names that give two sets the same files."""
    nodes = dict(node.by_identifier("a set's name"))
    folded = Counter(name.lower() for name in nodes)
    for name, table in nodes.items():
        # A large set's C++ is split into numbered files. Such a name is refused before the set is that large.
        as_part = re.fullmatch("(.*)" + kinds.PART.format(r"\d+"), name.lower())
        if folded[name.lower()] > 1 or (as_part and as_part[1] in folded):
            table.refuse("this set's file names would clash with another's; rename it")
    return {name: SetTable(table) for name, table in nodes.items()}


_OUT_HELP = """The output folder, as a path from the project's folder. Two projects cannot share one. \
A profile without its own has the project's, with `-NAME` added, as in `build-release`."""


class ProfileTable(SharedTable, also=fields_of(SharedSetSettings)):
    """A `[profiles.NAME]` table."""

    out = Setting[str | None](PATH, help=_OUT_HELP)


def _profiles(node: Node) -> dict[str, ProfileTable]:
    """Returns each profile's table by its name, and refuses names that cannot each have a folder."""
    seen: dict[str, str] = {}
    for name, table in (nodes := node.table()).items():
        if not re.fullmatch(r"\w[\w+-]{0,63}", name, re.ASCII):
            table.refuse("a profile's name becomes part of a folder's: use up to 64 letters, digits, _ + -")
        if (other := seen.setdefault(name.lower(), name)) != name:
            table.refuse(f"there is a profile {other} already, and letter case does not count")
    return {name: ProfileTable(table) for name, table in nodes.items()}


def _tools() -> dict[str, Setting[str]]:
    """Returns the settings of `[tools]`: one for each program that a compiler can run, and the optimiser."""
    titles: dict[str, list[str]] = {}
    for language in LANGUAGES.values():
        for tool in filter(None, (compiler.tool for compiler in language.compilers)):
            titles.setdefault(tool, []).append(language.title)
    uses = {tool: f"The {tool} program that compiles {' and '.join(names)}" for tool, names in titles.items()}
    uses["spirv_opt"] = "The spirv-opt program that optimises modules"
    return {tool: Setting(PATH, help=f"{use}.") for tool, use in uses.items()}


_TOOLS = _tools()


class TopTable(SharedTable, also=fields_of(SharedSetSettings) | fields_of(ProjectSettings)):
    """The top level of shaders.toml."""

    sets = Setting[dict[str, SetTable]](Form(_sets, by_name(SetTable.shape())), {})
    """Divides the shaders into named groups. Each set has its own settings, its own folder of outputs and its
    own generated C++ or Rust. Its name must be an identifier. If you define no set, all the shaders are in
    one that is called `shaders`.

        [sets.forward]
        sources = ["forward/**"]
    """
    profiles = Setting[dict[str, ProfileTable]](Form(_profiles, by_name(ProfileTable.shape())), {})
    """Named ways to build the project, such as for debugging and for release. `--profile NAME` chooses one.
    Its settings win over those at the top and in sets, and rules win over them. Each profile has an output
    folder of its own.

        [profiles.release]
        optimize = "performance"
        strip = true
    """
    out = Setting[str](PATH, "build", help=_OUT_HELP)
    cache = Setting[str | None](PATH)
    """The folder in which compiled shaders are cached. Several projects and checkouts can share one, provided
    that it is on a local disk. By default it is in your user's cache folder."""
    tools = Setting[dict[str, Node]](Form(lambda node: node.table(_TOOLS), forms.table_shape(_TOOLS)), {})
    """Compilers and an optimiser to run in place of the built-in ones. Give the path of each program, or its
    name if it is on `PATH`.

        [tools]
        dxc = "sdk/bin/dxc"
    """
