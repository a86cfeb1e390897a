"""The command `shader-assets cross`, which translates one SPIR-V file to another shading language."""

import os
import re
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import structs

from shader_assets.base.grouping import grouped
from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.edits.passes import robust_access
from shader_assets.engine.step import Work
from shader_assets.errors import ShaderError
from shader_assets.kinds import CROSS_REFLECTION, TRANSLATIONS
from shader_assets.layout import files
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.steps import translatable
from shader_assets.project.cross_options import CrossOptions, Options
from shader_assets.project.forms import fields_of
from shader_assets.project.model import EditOptions
from shader_assets.project.node import literal_values
from shader_assets.spirv.module import little_endian
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.steps.values import Binary
from shader_assets.tracking.recorder import Recorder

_SETTINGS = {language: fields_of(type(CrossOptions().of(language))) for language in TRANSLATIONS}
"""The settings of each language's `[cross.<language>]` table, by language and then by key."""


class _SettingFlag(click.Option):
    """A flag for the translation option of its name, which shows that setting's help text."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """Returns the flag's row in `--help`, with the languages that it is for unless it is for all.

        The text is read from a source file, and so only when it is shown.
        """
        helps = {language: own[self.name].help for language, own in _SETTINGS.items() if self.name in own}
        self.help = " ".join(
            text if len(languages) == len(_SETTINGS) else f"{', '.join(languages).upper()}: {text}"
            for text, languages in grouped(helps, helps.__getitem__).items()
        )
        return super().get_help_record(ctx)


def _switches(function: Any) -> Any:
    """Decorates a click command with a flag for each translation option that is true or false.

    A flag that is not given is None. `embed` gets none, since it is about generated host code.
    """
    settings = {name: setting for own in _SETTINGS.values() for name, setting in own.items()}
    for name, setting in reversed(settings.items()):
        if setting.kind in (bool, bool | None) and name != "embed":
            flag = name.replace("_", "-")
            spelling = f"--{flag}" if setting.default is False else f"--{flag}/--no-{flag}"
            function = click.option(spelling, cls=_SettingFlag, is_flag=True, default=None)(function)
    return function


def _options(language: str, given: dict[str, Any]) -> Options:
    """Returns the translation options for `language`, from the values of the flags that were `given`.

    Raises a usage error for a flag of another language, or a value that is not allowed.
    """
    if stray := [name for name in given if name not in _SETTINGS[language]]:
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is not an option of {language}")
    if language in ("glsl", "essl") and given.get("version", "").isdecimal():
        given["version"] = int(given["version"])
    if len(model := given.get("shader_model", "")) == 2:  # As SPIRV-Cross's own program spells it.
        given["shader_model"] = ".".join(model)
    for name, value in given.items():
        allowed = sorted(literal_values(_SETTINGS[language][name].kind))
        if allowed and not set(allowed).issuperset(value if isinstance(value, tuple) else [value]):
            flag, choices = name.replace("_", "-"), ", ".join(map(str, allowed))
            raise click.UsageError(f"--{flag} of {language} is one of {choices}")
    try:
        return msgspec.convert(given, type(CrossOptions().of(language)))
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None


def _with_flags(message: str) -> str:
    """Returns a translation's message with this command's flags in place of the settings that it names."""
    message = re.sub(
        r"add (.*) to `cross\.\w+\.allow`",
        lambda found: "pass " + " ".join(f"--allow {word}" for word in re.findall(r"\w+", found[1])),
        message,
    )
    return re.sub(r"`cross\.\w+\.(\w+)`", lambda found: f"--{found[1].replace('_', '-')}", message)


@click.command(
    "cross",
    epilog=options.examples(
        "cross lit.frag.spv --to essl --version 300",
        "cross lit.frag.spv --to msl -o lit.metal --slots lit.slots.json",
    ),
)
@click.argument("module", metavar="FILE.spv", type=options.EXISTING_FILE)
@click.option(
    "--to",
    required=True,
    type=click.Choice([*TRANSLATIONS, CROSS_REFLECTION.name], case_sensitive=False),
    help="The language to write. essl is GLSL ES, and cross-reflection is SPIRV-Cross's reflection as JSON.",
)
@click.option(
    "-o", "--output", type=options.FILE, help="Write the translation to this file instead of printing it."
)
@click.option(
    "--slots",
    type=options.FILE,
    help="Write the slot map to this file. It says where each Vulkan binding went in the translation.",
)
@click.option(
    "--source-target",
    type=options.SPIRV_TARGET,
    help="The target that the module was compiled for. By default any version of Vulkan is accepted.",
)
@click.option("--robust", is_flag=True, help="Clamp every array index to its bounds before translating.")
@click.option(
    "--validate/--no-validate",
    default=True,
    help="Validate the module before translating it. This is on by default.",
)
@click.option("--allow", cls=_SettingFlag, multiple=True, metavar="WORD")
@click.option("--entry", cls=_SettingFlag, metavar="NAME")
@click.option("--stage", cls=_SettingFlag, metavar="STAGE")
@click.option("--version", cls=_SettingFlag, metavar="VERSION")
@click.option("--view-count", cls=_SettingFlag, type=int, metavar="N")
@click.option("--shader-model", cls=_SettingFlag, metavar="MODEL")
@click.option("--platform", cls=_SettingFlag, metavar="NAME")
@click.option("--discrete-set", "discrete_sets", cls=_SettingFlag, type=int, multiple=True, metavar="N")
@_switches
@options.cache
def command(
    module: str,
    to: str,
    output: Path | None,
    slots: Path | None,
    source_target: str | None,
    robust: bool,
    validate: bool,
    cache: Path | None,
    **given: Any,
) -> None:
    """Translate a SPIR-V file to GLSL, HLSL, MSL or WGSL.

    The file may come from any compiler, and no project is needed. An option whose help starts with the
    names of languages applies only to those.
    """
    given = {name: value for name, value in given.items() if value not in (None, ())}
    is_reflection = to == CROSS_REFLECTION.name
    if is_reflection and (given or slots):
        raise click.UsageError(f"{to} has no options and no slot map")
    named = [
        os.path.realpath(path)
        for path in (module, output, slots)
        if path and (os.path.isfile(path) or not os.path.exists(path))
    ]
    if len(set(named)) < len(named):
        raise click.UsageError("FILE.spv, -o and --slots must be different files")
    # With no environment named, the most lenient one for Vulkan.
    target = TARGETS[source_target or "vulkan1.4"]
    dialect = None if is_reflection else jobs.Dialect(to, _options(to, given), not target.obeys_vulkan)
    data, passes = files.read_bytes(module), robust_access.FLAGS if robust else ()
    lenient = EditOptions(optimize=passes, validate=validate, scalar_layout=True, source_target=source_target)
    editor = ModuleEditor(target.name, lenient)

    async def make(work: Work) -> tuple[bytes, SlotMap | None]:
        """Validates and translates the module. Returns the text, and its slot map unless it is reflection."""
        spirv_cross = find_spirv_cross.identity(Recorder())
        if dialect is None or dialect.needs_spirv_cross:
            jobs.require(spirv_cross)
        (edited,) = await work.run([EditModule(Binary(work.store(little_endian(data)), len(data)), editor)])
        if dialect is None:
            return work.load(*await work.run([jobs.CrossReflect(edited.spirv, spirv_cross)])), None
        (result,) = await work.run([jobs.Translate(translatable(edited, dialect, spirv_cross), None)])
        return work.load(result.text), result.slots

    try:
        text, slot_map = run_recipe(make, module, cache)
    except ShaderError as error:
        raise ShaderError([structs.replace(d, text=_with_flags(d.text)) for d in error.diagnostics]) from None
    written = {output: text} if output else {}
    publish(written | ({slots: slot_map.encode()} if slots and slot_map else {}))
    if not output:
        click.echo(text, nl=False)
