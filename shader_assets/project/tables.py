"""The tables of shaders.toml that give a project its structure: the top level, a set and a rule.

The settings that only `load.py` uses are declared here. Those that the rest of the build uses are fields of
structs in `model.py`, and this file has their irregular forms. `forms.py` explains both.
"""

import re
from functools import partial

from shader_assets import kinds
from shader_assets.base.suggestions import did_you_mean
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import ConfigError
from shader_assets.project import forms
from shader_assets.project.forms import PATH, TEXT, Form, Setting, by_name, fields_of, list_of
from shader_assets.project.globs import Glob
from shader_assets.project.model import HostTypes, ProjectSettings, SetSettings, SharedSetSettings
from shader_assets.project.node import Node
from shader_assets.project.settings import Layer

Globs = tuple[tuple[Glob, Node], ...]
"""Each glob with its place in shaders.toml, for the warning that it matches nothing."""


def _glob(node: Node) -> tuple[Glob, Node]:
    """Returns a glob with the node that it came from, and refuses one that leaves the project."""
    if node.path().split("/")[0] in ("", "..") or re.match(r"[A-Za-z]:/", node.path()):
        node.refuse("a glob is relative to the project, and stays inside it; a link can lead elsewhere")
    try:
        return Glob(node.path()), node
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
FORMATS = forms.choices(kinds.FORMATS)
NAMESPACE = Form(_namespace, TEXT.shape)
FILE_COUNT = Form(partial(Node.count, least=1, most=1024), {"type": "integer", "minimum": 1, "maximum": 1024})
TIME_OF_DAY = Form(_time_of_day, TEXT.shape, spell=lambda time: f"{time[0]:02}:{time[1]:02}")
TIME_ZONE = Form(_time_zone, TEXT.shape)
ASSET_SCOPE = forms.choice(["shader", "set"])


class RuleTable(Layer):
    """An item of `rules`: build settings for the shaders that some globs match."""

    match = Setting[Globs](GLOBS, required="a rule needs `match`, a glob or a list of globs")
    """Globs for the shaders that this rule applies to, such as "post/*.frag". They start at the project's
    folder, and a folder's name matches everything below it."""


class SharedTable(Layer):
    """What may stand both in a set and, for all sets, at the top level."""

    exclude = Setting[Globs](GLOBS, [])
    """Globs for files that are not to be built. A set's globs add to those at the top."""
    rules = Setting[tuple[RuleTable, ...]](list_of(Form(RuleTable, RuleTable.shape(), name="rule")), [])
    """Build settings for some of the shaders: each rule has `match` and any build settings. A later rule wins
    over an earlier one, and a set's rules win over those at the top."""
    host_types = Setting[dict[str, HostTypes] | None]("host_types.HOST_TYPES")
    """Your own vector and matrix types, for generated structs to use in place of arrays: "glm" for C++,
    "glam" for Rust, both, or a table that names the types. A set's value for a language replaces the top's.
    """


class SetTable(SharedTable, also=fields_of(SetSettings)):
    """A `[sets.NAME]` table."""

    sources = Setting[Globs](GLOBS, "**")
    """Globs for the set's shaders, such as "forward/**". They start at the project's folder. A `.spv` file,
    or one with an unusual extension, is a shader only if a glob spells that extension out."""
    pipelines = Setting[dict[str, Node]](Form(Node.table, by_name(list_of(TEXT))), {})
    """The shaders of each Vulkan pipeline, by the pipeline's name. The build checks that their stages fit
    together. List a file to use its entry points, or write "blur.hlsl:CSMain" to use one."""


def _sets(node: Node) -> dict[str, SetTable]:
    """Returns each set's table by the set's name, and refuses names that give two sets the same files."""
    nodes = dict(node.by_identifier("a set's name"))
    folded = [name.lower() for name in nodes]
    for name, table in nodes.items():
        # A large set's C++ is split into numbered files. Such a name is refused before the set is that large.
        as_part = re.fullmatch("(.*)" + kinds.PART.format(r"\d+"), name.lower())
        if folded.count(name.lower()) > 1 or (as_part and as_part[1] in folded):
            table.refuse("this set's file names would clash with another's; rename it")
    return {name: SetTable(table) for name, table in nodes.items()}


def _tools() -> dict[str, Setting[str]]:
    """Returns the settings of `[tools]`: one for each program that a compiler can run, and the optimiser."""
    titles: dict[str, list[str]] = {}
    for language in LANGUAGES.values():
        for tool in filter(None, (compiler.tool for compiler in language.compilers)):
            titles.setdefault(tool, []).append(language.title)
    uses = {tool: f"The {tool} program that compiles {' and '.join(names)}" for tool, names in titles.items()}
    uses["spirv_opt"] = "The spirv-opt program that optimises modules"
    return {tool: Setting(PATH, help=f"{use}: its path, or its name on PATH.") for tool, use in uses.items()}


_TOOLS = _tools()


class TopTable(SharedTable, also=fields_of(SharedSetSettings) | fields_of(ProjectSettings)):
    """The top level of shaders.toml."""

    sets = Setting[dict[str, SetTable]](Form(_sets, by_name(SetTable.shape())), {})
    """Groups of shaders, by name. A set has its own settings, output folder and generated host code. Without
    this table, every shader is in one set, `shaders`."""
    out = Setting[str](PATH, "build")
    """The output folder, from the project's folder. Each project needs its own."""
    cache = Setting[str | None](PATH)
    """The folder that keeps the results of compiles, which projects and checkouts can share on a local disk.
    By default it is in the user's cache folder."""
    tools = Setting[dict[str, Node]](Form(lambda node: node.table(_TOOLS), forms.table_shape(_TOOLS)), {})
    """Programs to run in place of the built-in compilers and optimiser."""
