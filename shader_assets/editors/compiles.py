"""Lists how a project would compile each of its shaders, without compiling any."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct, structs

from shader_assets import limits
from shader_assets.base.subsets import UNNAMED
from shader_assets.builder import Plan
from shader_assets.compilers.languages import DXC, LANGUAGES
from shader_assets.compilers.unit import Unit
from shader_assets.project.model import Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import Variants
from shader_assets.steps.compile import CompileShader, is_one_library, recipe
from shader_assets.steps.set_plan import SetPlan


class Compiles(Struct, frozen=True):
    """The compiles of one shader, in one set and for one target."""

    set: str
    target: str
    shader: Shader
    recipe: CompileShader

    def names(self, variant: Sequence[str] = ()) -> Iterator[ModuleName]:
        """Yields the names of the shader's modules that have all of `variant` among their `variant_words`."""
        return (name for name in self.recipe.modules if set(variant) <= set(variant_words(name)))

    def best(self, variant: Sequence[str]) -> ModuleName:
        """Returns the name of the first module among those that have the most words of `variant`."""
        names = self.names() if variant else islice(self.names(), 1)
        return max(names, key=lambda name: len(set(variant).intersection(variant_words(name))))


def variant_words(name: ModuleName) -> list[str]:
    """Returns the words by which `--variant` takes a module: its variant's name, and each axis as `FOG=1`."""
    axes = (f"{axis}{sign}{value}" for axis, value in name.axes for sign in "=-")
    return [] if name.variant is None else [name.variant, name.variant or UNNAMED, *axes]


def all_compiles(planned: Plan, target: str | None) -> list[Compiles]:
    """Returns the compiles of every shader that has source text, for one target or for all.

    A shader's targets are in the order of its settings. HLSL has DXC's options, whichever compiler builds it.
    """
    found, project = [], planned.project
    for shader_set in project.sets:
        plans = {
            name: SetPlan(shader_set, name, project.programs, planned.files.recorder)
            for name in shader_set.targets
            if target in (None, name)
        }
        for shader in shader_set.shaders:
            compiler = DXC if shader.language == "hlsl" else None
            found += [
                Compiles(shader_set.name, name, editable, recipe(plans[name], editable, compiler))
                for name in shader.targets
                if name in plans and not LANGUAGES[shader.language].prebuilt
                for editable in [_editable(shader, name)]
            ]
    return found


def _editable(shader: Shader, target: str) -> Shader:
    """Returns a shader with its declared variants wherever `only_variants` leaves it none.

    Its entry points are apart even with `one_module`, since each is compiled by itself, unless they make
    a library for Direct3D.
    """
    if shader.joined and not is_one_library(shader, target):
        shader = structs.replace(shader, entries=shader.joined, joined=())

    def some(variants: Variants) -> Variants:
        """Returns the variants in use, or else the declared ones, or only the first if they are too many."""
        if variants.only is None or next(iter(variants), None):
            return variants
        if (declared := structs.replace(variants, only=None)).count <= limits.VARIANTS:
            return declared
        return structs.replace(variants, only=((0,) * len(variants.choices),), excluded=())

    if not (settings := shader.settings).is_narrowed:
        return shader
    by_entry = tuple((entry, some(variants)) for entry, variants in settings.entry_variants)
    settings = structs.replace(settings, variants=some(settings.variants), entry_variants=by_entry)
    return structs.replace(shader, settings=settings)


def left_out_hint(every: Iterable[Compiles]) -> str:
    """Returns the end of a message about an unknown variant, which `only_variants` may have left out."""
    is_narrowed = any(compiles.shader.settings.is_narrowed for compiles in every)
    return "; only those that `only_variants` keeps can be chosen" if is_narrowed else ""


def macros(unit: Unit) -> dict[str, str]:
    """Returns the macros that a compile is given: by `defines`, by its variant and by `compiler_args`."""
    found, given = dict(unit.options.defines), unit.options.compiler_args
    dxil = given.dxil if unit.language == "hlsl" else ()  # For Slang, DXC sees only the generated text.
    words = "\n".join(given.glslang + given.dxc_for_spirv + dxil + given.slang)
    for flag, name, equals, value in re.findall(r"(?m)^[-/]([DU])\n?(\w+)(=?)(.*)", words):
        if flag == "U":
            found.pop(name, None)
        else:  # Only DXC defines a macro without a value as 1.
            found[name] = value if equals or unit.language != "hlsl" else "1"
    return found
