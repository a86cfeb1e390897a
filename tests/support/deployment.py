"""A project's definitions on a real Dagster instance, without a server."""

from datetime import UTC, datetime

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from shader_assets.defs import build_definitions

TARGET = "vulkan1.3"
VERTEX = """#version 450
layout(location = 0) out vec2 uv;
void main() { uv = vec2(0.5); gl_Position = vec4(1.0); }
"""
LIT = """#version 450
#include "tint.glsl"
layout(set = 0, binding = 0) uniform Scene { vec4 sun; float gain; } scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() {
    colour = scene.sun * scene.gain * uv.x * TINT * 2.0;
}
"""
BLUR = """#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef TINTED
#include "tint.glsl"
#endif
layout(local_size_x = 8) in;
layout(binding = 0) buffer Values { float values[]; };
void main() {
    values[0] = 3.0;
}
"""
SETTINGS = """include = ["lib"]
cache = "../cache"
[sets.scene]
sources = ["scene/**"]
emit = ["cpp", "cpp-layout"]
pipelines.lit = ["scene/mesh.vert", "scene/lit.frag"]
"""
FILES = {
    "shaders.toml": SETTINGS,
    "lib/tint.glsl": "#define TINT 0.25\n",
    "scene/mesh.vert": VERTEX,
    "scene/lit.frag": LIT,
    "scene/blur.comp": BLUR,
}
ARRAYS, STRUCTS, PIPELINES = "scene/scene_spirv.cpp", "scene/scene_layout.h", "scene/scene_pipelines.json"


def stages(shader, shader_set="scene/scene"):
    """Returns the names of a shader's `.compiled`, `.spv` and `.json` assets."""
    return {f"{shader_set}/{shader}.{suffix}" for suffix in ("compiled", "spv", "json")}


def key(name):
    return dg.AssetKey(name.split("/"))


def write_at_once(workspace, path, text):
    """Writes a project file by renaming, so that a running sensor never sees it empty."""
    (draft := workspace.top / "draft").write_bytes(text.encode())
    draft.replace(workspace.root / path)


def edit(workspace, path, old, new):
    """Replaces text in a project file, which must contain it."""
    text = (workspace.root / path).read_text()
    assert old in text
    write_at_once(workspace, path, text.replace(old, new))


def definitions_file(workspace):
    """Writes a team's own Python file with the project's definitions, and returns its path."""
    (file := workspace.top / "game.py").write_text(
        "from shader_assets.defs import build_definitions\n"
        f"defs = build_definitions({str(workspace.root)!r})\n"
    )
    return file


def made(*results):
    """Returns the names of the assets that these runs materialized."""
    return {e.asset_key.to_user_string() for r in results for e in r.get_asset_materialization_events()}


def verdicts(*results):
    """Returns the results of the checks that these runs evaluated, by the check's name."""
    return {
        evaluation.check_name: evaluation
        for result in results
        for evaluation in result.get_asset_check_evaluations()
    }


def errors(result):
    """Returns the error of each op that failed in a run."""
    return [event.event_specific_data.error for event in result.get_step_failure_events()]


def daemons_tags(request):
    """Returns the tags that Dagster's daemon gives the run for one of the sensor's requests."""
    return {**request.tags, "dagster/run_key": request.run_key, "dagster/partition": request.partition_key}


def rows(table):
    """Returns a metadata table's rows as tuples."""
    names = [column.name for column in table.schema.columns]
    return [tuple(record.data[name] for name in names) for record in table.records]


class Deployment:
    """A project's definitions, whose jobs, sensor and schedule a test drives in its own process.

    `options` go to `build_definitions`.
    """

    def __init__(self, workspace, instance, **options):
        self.workspace, self.instance, self.cursor, self.skip_message = workspace, instance, None, None
        self._options = options
        self.reload()

    def reload(self):
        self.defs = build_definitions(self.workspace.root, **self._options)
        self.graph = self.defs.resolve_asset_graph()

    def run(self, selection=None, target=TARGET, job="build_shaders", tags=None):
        """Runs a job for one target, or only the named assets of it. Returns the result, failed or not."""
        return self.defs.resolve_job_def(job).execute_in_process(
            partition_key=target,
            instance=self.instance,
            asset_selection=selection and list(map(key, selection)),
            raise_on_error=False,
            tags=tags,
        )

    def tick(self):
        """Evaluates the sensor once, and returns its run requests."""
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.defs)
        result = self.defs.resolve_sensor_def("on_source_change").evaluate_tick(context)
        self.cursor, self.skip_message = result.cursor, result.skip_message
        return result.run_requests

    def job_for(self, request):
        """Returns the part of the job that one of the sensor's requests selects."""
        return self.defs.resolve_job_def("build_shaders").get_subset(
            asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
        )

    def execute(self, request):
        """Runs what one of the sensor's requests asks for, and returns the result."""
        return self.job_for(request).execute_in_process(
            partition_key=request.partition_key,
            instance=self.instance,
            raise_on_error=False,
            tags=daemons_tags(request),
        )

    def settle(self):
        """Ticks and runs as the daemon would, until the sensor is quiet. Returns the runs' results."""
        results = []
        while requests := self.tick():
            results += map(self.execute, requests)
            assert len(results) < 10, "the sensor never comes to rest"
        return results

    def nightly_requests(self):
        """Evaluates the nightly schedule once, and returns its run requests."""
        # The context opens an instance of its own, which only leaving the block closes.
        with dg.build_schedule_context(
            self.instance, datetime(2026, 1, 1, tzinfo=UTC), repository_def=self.defs.get_repository_def()
        ) as context:
            return self.defs.resolve_schedule_def("nightly_rebuild").evaluate_tick(context).run_requests

    def nightly(self):
        """Runs what the nightly schedule requests, and returns the results."""
        return [self.run(target=r.partition_key, tags=r.tags) for r in self.nightly_requests()]

    def unsynced(self, target=TARGET):
        """Returns the assets that the UI would show as unsynced, by the code that the UI asks."""
        resolver = CachingStaleStatusResolver(self.instance, self.graph, LoadingContextForTest(self.instance))
        keys = self.graph.materializable_asset_keys
        return {k.to_user_string() for k in keys if resolver.get_status(k, target) != StaleStatus.FRESH}

    def shown_as_failed(self, target=TARGET):
        """Returns the assets that the UI would show as failed."""

        def status(asset_key):
            partitions = self.graph.get(asset_key).partitions_def
            return (self.instance.get_status_by_partition(asset_key, [target], partitions) or {}).get(target)

        keys = self.graph.materializable_asset_keys
        return {
            asset_key.to_user_string()
            for asset_key in keys
            if (s := status(asset_key)) and s.name == "FAILED"
        }

    def checks(self, target=TARGET):
        """Returns the status that the UI would show for each check that has one, by `<set> <check>`."""
        keys = [
            (check_key, self.graph.get(check_key).partitions_def) for check_key in self.graph.asset_check_keys
        ]
        return {
            f"{check.asset_key.path[0]} {check.name}": status.name
            for check, state in self.instance.event_log_storage.get_asset_check_state(keys).items()
            for status, subset in state.subsets.items()
            if target in subset.subset_value
        }

    def last(self, name, target=TARGET):
        """Returns an asset's latest materialization in a target, or in any for None."""
        wanted = dg.AssetRecordsFilter(key(name), asset_partitions=target and [target])
        return self.instance.fetch_materializations(wanted, limit=1).records[0].asset_materialization

    def version(self, name, target=TARGET):
        return self.last(name, target).tags["dagster/data_version"]

    def metadata(self, name, target=TARGET):
        return {label: entry.value for label, entry in self.last(name, target).metadata.items()}
