"""A team's Dagster definitions, written against the manual of release f69898f. It takes an empty folder."""

import json
import os
import sys
from pathlib import Path

import dagster as dg
from dagster.components.testing import create_defs_folder_sandbox

from shader_assets import ConfigError
from shader_assets.defs import (
    ShaderAsset,
    ShaderProject,
    ShaderProjectComponent,
    ShaderTranslator,
    build_definitions,
)

project = Path(sys.argv[1])
(project / "a.comp").write_text("#version 450\nlayout(local_size_x = 1) in;\nvoid main() {}\n")
seen = set()


class Owned(ShaderTranslator):
    def get_asset_key(self, asset: ShaderAsset):
        seen.add(f"{asset.name} {asset.stage} {asset.set} {asset.source} {asset.key.path} {asset.group}")
        return asset.key.with_prefix("studio")

    def get_group_name(self, asset: ShaderAsset):
        return f"our_{asset.group}"

    def get_owners(self, asset: ShaderAsset):
        return ["team:lighting"]

    def get_tags(self, asset: ShaderAsset):
        return {"team": "lighting"}


class OwnedComponent(ShaderProjectComponent):
    def get_translator(self):
        return Owned()


@dg.asset(
    deps=[dg.AssetKey(["studio", "shaders", "shaders_spirv.cpp"])],
    partitions_def=dg.StaticPartitionsDefinition(("vulkan1.3",)),
)
def archive(context: dg.AssetExecutionContext, shader_project: ShaderProject):
    files = shader_project.files("shaders/shaders_spirv.cpp", context.partition_key)
    print(sorted(file.name for file in files))


def keys(defs):
    return sorted(key.to_user_string() for key in defs.resolve_all_asset_keys())


os.environ["SHADER_ASSETS_REPORT_URL"] = "https://reports.example/shaders"
options = {"out": project / ".out", "cache": project / ".cache", "jobs": 1, "automation": False}
defs = dg.Definitions.merge(
    build_definitions(project, translator=Owned(), **options),
    dg.Definitions([archive], jobs=[dg.define_asset_job("pack", [archive])]),
)
print(*sorted(seen), sep="\n")
report = defs.resolve_asset_graph().get(dg.AssetKey(["studio", "report"]))
print(report.group_name, report.owners, report.tags["team"], report.tags["stage"])
print(defs.resolve_sensor_def("on_source_change").default_status.value)
built = defs.resolve_job_def("build_shaders").execute_in_process(partition_key="vulkan1.3")
for event in built.get_asset_materialization_events():
    if event.asset_key == report.key:
        print(event.materialization.metadata["page"].value)
defs.resolve_job_def("pack").execute_in_process(partition_key="vulkan1.3")

attributes = {"project": str(project), "prefix": "game", "out": "out", "cache": "cache", "jobs": 1}
for component in ("shader_assets.defs.ShaderProjectComponent", "__main__.OwnedComponent"):
    with create_defs_folder_sandbox() as sandbox:
        folder = sandbox.defs_folder_path / "shaders"
        folder.mkdir()
        settings = {"type": component, "attributes": attributes | {"automation": False}}
        (folder / "defs.yaml").write_text(json.dumps(settings))
        with sandbox.load_component_and_build_defs(defs_path=folder) as (_, loaded):
            print(keys(loaded))

# Loading compiles nothing, so any program can stand for DXC.
(project / "b.comp.hlsl").write_text("[numthreads(1, 1, 1)] void main() {}\n")
(project / "shaders.toml").write_text("exclude = 'a.comp'\nemit = ['dxil']\ntools.dxc = 'true'")
print([key for key in keys(build_definitions(project, survive_errors=True, **options)) if "dxil" in key])

(project / "shaders.toml").write_text("wrong = 1")
print("report" in keys(build_definitions(project, survive_errors=True, **options)))
try:
    build_definitions(project, **options)
except ConfigError:
    print("refused")
