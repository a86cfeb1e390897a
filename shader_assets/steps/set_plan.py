"""The plan of one set for one target, which every `add_steps` function reads and adds its steps to."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property

from shader_assets.compilers.languages import programs_for
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, Step, step_id
from shader_assets.kinds import FORMATS
from shader_assets.project.model import CONFIG, PipelineMembers, Shader, ShaderSet
from shader_assets.project.namesakes import namesakes
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain.install import Program
from shader_assets.tracking.recorder import Recorder


class SetPlan:
    """Collects the steps of one set for one target.

    `shaders` and `pipelines` are those that the target has.

    `programs` are the tools that `[tools]` names, by their keys there, and any DXC that was found.
    """

    def __init__(
        self, shader_set: ShaderSet, target: str, programs: Mapping[str, Program], recorder: Recorder
    ) -> None:
        self.set, self.target, self.recorder = shader_set, target, recorder
        self.programs = programs_for(target, programs)
        listed = {shader.path: shader for shader in shader_set.shaders if target in shader.targets}
        modules = {path: [name.path for name in shader.modules(target)] for path, shader in listed.items()}
        self.declared = list(listed.values())
        """The target's shaders, even those of which no variant is built. Host code keeps their enums."""
        # A shader has none if only modules of other targets are selected, or if no variant is in use.
        self.modules = {path: paths for path, paths in modules.items() if paths}
        """The paths of each shader's modules, by the shader's path."""
        self._by_path = {path: listed[path] for path in self.modules}
        self.shaders = list(self._by_path.values())
        self._entries = cache(lambda path: dict(listed[path].modules(target).entries))
        self.pipelines = tuple(filter(self._has_all_stages, shader_set.pipelines))
        wanted = [kind for name, kind in FORMATS.items() if name in shader_set.emit or self.requires(kind)]
        if TARGETS[target].is_dxil:
            wanted = [kind for kind in wanted if not kind.from_spirv]
        self.formats = sorted(wanted, key=lambda kind: kind.scope == "set")
        """The kinds of output to plan. Those for each shader come first, since a set's may need them."""
        self.steps: list[Step] = []

    @cached_property
    def namesakes(self) -> tuple[PipelineMembers, ...]:
        """The pipelines that are not listed, and that the shaders' names suggest."""
        return tuple(namesakes(self.shaders, self.pipelines))

    def _has_all_stages(self, pipeline: PipelineMembers) -> bool:
        """Returns whether every shader and entry point of a pipeline is built for this target."""
        for path, entry in pipeline.members:
            if not (shader := self._by_path.get(path)):
                return False
            built = self._entries(path)
            if not all(name in built for name in ([entry] if entry else dict(shader.entries))):
                return False
        return True

    def requires(self, kind: Kind) -> bool:
        """Returns whether the target gets this format whatever `emit` and `skip` say, as WebGPU gets WGSL."""
        return kind.name == TARGETS[self.target].language

    def shaders_for(self, kind: Kind) -> list[Shader]:
        """Returns the shaders that do not `skip` this format, or all if the target requires it."""
        is_required = self.requires(kind)
        return [shader for shader in self.shaders if is_required or kind.name not in shader.settings.skip]

    def asset(self, kind: Kind, shader: Shader | None = None) -> str:
        """Returns the asset name of a shader's step of this kind, or of the set's, for use in `needs`."""
        return kind.asset(self.set.name, shader.name if shader else None, self.target)

    def asset_at(self, kind: Kind, path: str) -> str:
        """Returns the asset name of the step of this kind for the shader whose source is at `path`."""
        return self.asset(kind, self._by_path[path])

    def assets(self, *kinds: Kind) -> list[str]:
        """Returns the asset names of all steps of these kinds that have been added so far."""
        return [step.asset for step in self.steps if step.kind in kinds]

    def add(
        self,
        kind: Kind,
        shader: Shader,
        recipe: Recipe,
        needs: Sequence[str] = (),
        files: list[str] | None = None,
    ) -> None:
        """Adds a step for one shader. `needs` are the assets whose values its recipe takes.

        `files` are the paths that it may publish: by default, each module's with each of the kind's suffixes.
        """
        name, target, modules = self.set.name, self.target, self.modules[shader.path]
        files = files or [path for module in modules for path in kind.paths(target, name, module)]
        self._add(kind, shader, recipe, needs, files)

    def add_for_set(
        self, kind: Kind, recipe: Recipe, needs: Sequence[str], parts: Sequence[str] = ()
    ) -> None:
        """Adds a step for the whole set. `needs` are the assets whose values its recipe takes.

        `parts` are the names of any files that it publishes beside those that the kind's suffixes give.
        """
        files = kind.paths(self.target, self.set.name) + [f"{self.target}/{name}" for name in parts]
        self._add(kind, None, recipe, needs, files)

    def _add(
        self, kind: Kind, shader: Shader | None, recipe: Recipe, needs: Sequence[str], files: list[str]
    ) -> None:
        """Makes a step for a shader, or with None for the set, and appends it to `steps`."""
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
