"""A team's own asset, downstream of the sample's C++. Start it with `dagster dev -f definitions.py`."""

import zipfile
from pathlib import Path

import dagster as dg

from shader_assets.defs import ShaderAsset, ShaderProject, ShaderTranslator, build_definitions

HERE = Path(__file__).parent
ARRAYS = "forward/forward_spirv.cpp"


class Owned(ShaderTranslator):
    def get_owners(self, asset: ShaderAsset) -> list[str]:
        return ["team:lighting" if asset.set == "forward" else "team:engine"]


@dg.asset(
    deps=[dg.AssetKey(ARRAYS.split("/"))],
    # The sorted targets, as a tuple. With a list, Dagster would not let one run have both assets.
    partitions_def=dg.StaticPartitionsDefinition(("vulkan1.1", "vulkan1.3")),
    automation_condition=dg.AutomationCondition.eager(),
)
def forward_archive(context: dg.AssetExecutionContext, shader_project: ShaderProject) -> dg.MaterializeResult:
    """The set's C++, packed for the engine's build."""
    path = HERE / f"forward-{context.partition_key}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in shader_project.files(ARRAYS, context.partition_key):
            archive.write(file, file.name)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(path)})


defs = dg.Definitions.merge(
    build_definitions(HERE / "../../../shaders", translator=Owned(), survive_errors=True),
    dg.Definitions([forward_archive], executor=dg.in_process_executor),
)
