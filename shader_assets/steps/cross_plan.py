"""Which translations a set has for one target, and which shaders share their slots."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from shader_assets.engine.step import Recipe, Step
from shader_assets.errors import Diagnostic
from shader_assets.project.model import CONFIG, Pipeline, Shader, ShaderSet
from shader_assets.spirv.slots import Language
from shader_assets.spirv.target import STAGES
from shader_assets.steps.cross import GatherSlots, TranslateShader, WriteCrossReflection, advice
from shader_assets.steps.cross_jobs import Wish, tool_identity
from shader_assets.steps.edit import EditShader
from shader_assets.steps.opengl import EditForOpenGl
from shader_assets.toolchain.cross.options import LANGUAGES, REFLECTION, CrossOptions, GlslOptions, for_opengl

_MANDATORY: dict[str, Language] = {"opengl4.5": "glsl", "webgpu": "wgsl"}
_DEFAULTS = CrossOptions()


def beyond(shader: Shader, target: str) -> Diagnostic | None:
    """Why opengl4.5 or webgpu cannot have a shader, where its stage says so before it is compiled."""
    for stage in (STAGES[name] for _, name in shader.entries if name):
        if stage.vulkan:
            feature = "mesh shading" if stage.name in ("task", "mesh") else "ray tracing"
            how = advice(_MANDATORY[target], target, mandatory=True)
            return Diagnostic(f"{target} has no {feature} (the {stage.name} stage); {how}", shader.path)
    return None


class CrossPlan:
    """`shaders` and `pipelines` are those of the set that are built for `target`."""

    def __init__(
        self, shader_set: ShaderSet, target: str, shaders: Sequence[Shader], pipelines: Sequence[Pipeline]
    ) -> None:
        self._set, self._target, self._shaders = shader_set, target, shaders
        self._tool = tool_identity()
        self._languages = [name for name in LANGUAGES if name in (*shader_set.emit, _MANDATORY.get(target))]
        self._joined: dict[str, tuple[Shader, ...]] = {shader.path: (shader,) for shader in shaders}
        for pipeline in pipelines:
            members = {each.path: each for path, _ in pipeline.members for each in self._joined[path]}
            self._joined |= dict.fromkeys(members, tuple(members[path] for path in sorted(members)))

    def _asset(self, shader: Shader, suffix: str) -> str:
        return f"{self._set.name}/{shader.path}.{suffix}"

    def _wants(self, shader: Shader, language: Language) -> bool:
        return language == _MANDATORY.get(self._target) or language not in shader.settings.skip

    def _group(self, shader: Shader, language: Language) -> list[Shader]:
        """The shader, then those that it shares slots with."""
        peers = (each for each in self._joined[shader.path] if each is not shader)
        return [shader, *(each for each in peers if self._wants(each, language))]

    def _wish(self, shader: Shader, language: Language) -> Wish:
        options = structs.replace((shader.settings.cross or _DEFAULTS).of(language), embed=False)
        if self._target == "opengl4.5" and isinstance(options, GlslOptions):
            options = for_opengl(options)
        return Wish(language, options, shader.prebuilt and shader.settings.source_target == "opengl4.5")

    def edited(self, shader: Shader, edit: Callable[[Shader], EditShader]) -> tuple[Recipe, tuple[str, ...]]:
        """The recipe and the needs of a shader's edited step."""
        if self._target != "opengl4.5" or self._wish(shader, "glsl").from_opengl:
            return edit(shader), (self._asset(shader, "compiled"),)
        # The peers' compiled steps and not their edited ones, which need this shader in turn.
        group = self._group(shader, "glsl")
        wishes = tuple(self._wish(each, "glsl") for each in group)
        needs = tuple(self._asset(each, "compiled") for each in group)
        return EditForOpenGl(tuple(map(edit, group)), wishes, self._tool), needs

    def steps(self) -> Iterator[Step]:
        """They come after every shader's edited step."""
        folder = f"{self._target}/{self._set.name}"

        def step(shader: Shader, name: str, recipe: Recipe, group: Sequence[Shader]) -> Step:
            needs = tuple(self._asset(each, "spv") for each in group)
            return Step(self._asset(shader, name), self._target, name, shader.path, recipe, needs)

        for shader in self._shaders:
            for language in self._languages:
                if self._wants(shader, language):
                    group = self._group(shader, language)
                    wishes = tuple(self._wish(each, language) for each in group)
                    mandatory = language == _MANDATORY.get(self._target)
                    yield step(
                        shader, language, TranslateShader(folder, wishes, mandatory, self._tool), group
                    )
            if REFLECTION in self._set.emit and REFLECTION not in shader.settings.skip:
                yield step(shader, REFLECTION, WriteCrossReflection(folder, self._tool), [shader])

    def embedded(self) -> list[str]:
        """The assets whose text goes into the C++ output."""
        return [
            self._asset(shader, language)
            for shader in self._shaders
            for language in self._languages
            if self._wants(shader, language) and (shader.settings.cross or _DEFAULTS).of(language).embed
        ]

    def slots(self) -> Step | None:
        """The step that gathers the slot maps for host code, if there are any."""
        index = {shader.path: position for position, shader in enumerate(self._shaders)}
        joined = {group[0].path: group for group in self._joined.values()}.values()
        groups = [
            tuple(
                (index[each.path], self._wish(each, language))
                for each in group
                if self._wants(each, language)
            )
            for language in self._languages
            for group in joined
        ]
        if not any(groups):
            return None
        needs = tuple(self._asset(shader, "spv") for shader in self._shaders)
        recipe = GatherSlots(tuple(filter(None, groups)), self._tool)
        return Step(f"{self._set.name}/slots", self._target, "slots", CONFIG, recipe, needs)
