"""The page on `<set>_pipelines.json` lists the fields and stage names that the code has, and no others."""

import json
import re

import msgspec

from shader_assets.layout.model import Pipeline, RootSignature
from shader_assets.spirv.target import STAGES
from tests.manual.pages import DOCS
from tests.support.projects import compute


def table(heading):
    """Returns the first table under a heading, as the second cell of each row by its first."""
    page = (DOCS / "reference/pipelines-json.md").read_text(encoding="utf-8")
    rows = re.search(rf"(?sm)^#+ {heading}$.*?^\|---.*?\n(.*?\n)\n", page)[1]
    return dict(re.findall(r"(?m)^\| (\S+) \| (.*?) \|", rows))


def test_every_field_of_a_pipeline_is_documented():
    headings = {"PipelineStage": "Stage", "SetLayout": "Set layout", "PushRange": "Push range"}
    in_manifests = msgspec.json.schema(RootSignature)["$defs"]
    for name, struct in msgspec.json.schema(Pipeline)["$defs"].items():
        if name in in_manifests:
            continue
        fields = [f"`{field}`" + "?" * (field not in struct["required"]) for field in struct["properties"]]
        assert list(table(headings.get(name, name))) == fields


def test_every_field_at_the_top_is_documented(workspace):
    settings = 'targets = ["vulkan1.3", "opengl4.5", "webgpu"]\n[sets.s]\npipelines.p = ["a.comp"]'
    workspace.write({"a.comp": compute()}).configure(settings).build_well()
    files = [json.loads(data) for path, data in workspace.outputs().items() if "_pipelines." in path]
    fields = {
        f"`{field}`" + "?" * any(field not in other for other in files) for file in files for field in file
    }
    assert set(table("Top level")) == fields


def test_every_stage_is_documented_with_its_flag():
    assert table("Stage names and flags") == {f"`{name}`": str(stage.flag) for name, stage in STAGES.items()}
