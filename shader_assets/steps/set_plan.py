"""What each kind of step is told about a set, and where it adds itself."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from shader_assets.engine.step import Recipe, Step, step_id
from shader_assets.kind import Kind
from shader_assets.kinds import FORMATS
from shader_assets.project.model import CONFIG, PipelineMembers, Shader, ShaderSet
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain.install import Program
from shader_assets.tracking.recorder import Recorder


class SetPlan:
    """The steps of one set for one target. `shaders` and `pipelines` are those that the target has."""

    def __init__(
        self, shader_set: ShaderSet, target: str, programs: Mapping[str, Program], recorder: Recorder
    ) -> None:
        self.set, self.target, self.programs, self.recorder = shader_set, target, programs, recorder
        self.shaders = [shader for shader in shader_set.shaders if target in shader.targets]
        self.modules = {each.path: [name.path for name in each.modules(target)] for each in self.shaders}
        """The paths of each shader's modules."""
        if not all(self.modules.values()):  # Only modules of other targets are selected.
            self.modules = {path: modules for path, modules in self.modules.items() if modules}
            self.shaders = [shader for shader in self.shaders if shader.path in self.modules]
        self.pipelines = tuple(filter(self._has_all_stages, shader_set.pipelines))
        wanted = [kind for name, kind in FORMATS.items() if name in shader_set.emit or self.requires(kind)]
        self.formats = sorted(wanted, key=lambda kind: kind.scope == "set")
        """The shaders' own come first, since a set's may need them."""
        self.steps: list[Step] = []

    @cached_property
    def _by_path(self) -> dict[str, Shader]:
        return {each.path: each for each in self.shaders}

    def _has_all_stages(self, pipeline: PipelineMembers) -> bool:
        for path, entry in pipeline.members:
            if not (shader := self._by_path.get(path)):
                return False
            built = dict(shader.modules(self.target).entries)
            if not all(name in built for name in ([entry] if entry else dict(shader.entries))):
                return False
        return True

    def requires(self, kind: Kind) -> bool:
        """Whether the target gets this format whatever `emit` and `skip` say."""
        return kind.name == TARGETS[self.target].language

    def shaders_for(self, kind: Kind) -> list[Shader]:
        """Those that do not skip this format."""
        return [each for each in self.shaders if kind.name not in each.settings.skip or self.requires(kind)]

    def asset(self, kind: Kind, shader: Shader | None = None) -> str:
        return kind.asset(self.set.name, shader.path if shader else None)

    def assets(self, *kinds: Kind) -> list[str]:
        """Of the steps of these kinds that have been added."""
        return [step.asset for step in self.steps if step.kind in kinds]

    def add(
        self,
        kind: Kind,
        shader: Shader,
        recipe: Recipe,
        needs: Sequence[str] = (),
        files: list[str] | None = None,
    ) -> None:
        """Without `files`, it may publish those that the kind's suffixes give."""
        name, target, modules = self.set.name, self.target, self.modules[shader.path]
        files = files or [path for module in modules for path in kind.paths(target, name, module)]
        self._add(kind, shader, recipe, needs, files)

    def add_for_set(
        self, kind: Kind, recipe: Recipe, needs: Sequence[str], parts: Sequence[str] = ()
    ) -> None:
        """`parts` are the names of any files beside those that the kind's suffixes give."""
        files = kind.paths(self.target, self.set.name) + [f"{self.target}/{name}" for name in parts]
        self._add(kind, None, recipe, needs, files)

    def _add(
        self, kind: Kind, shader: Shader | None, recipe: Recipe, needs: Sequence[str], files: list[str]
    ) -> None:
        asset = self.asset(kind, shader)
        step = Step(
            kind,
            self.set.name,
            self.target,
            shader.path if shader else CONFIG,
            asset,
            id=step_id(self.target, asset),
            recipe=recipe,
            needs=tuple(needs),
            need_ids=tuple([step_id(self.target, need) for need in needs]),
            files=tuple(files),
            optional_files=bool(shader and shader.conditional),
            is_partial=bool(shader and shader.only),
            warning_rules=shader.settings.warning_rules if shader else self.set.warning_rules,
        )
        self.steps.append(step)
