"""What is described once reaches every reader. These follow the tables, so they cover a new row too."""

import shutil

import pytest
from msgspec import structs

from shader_assets.builder import Builder
from shader_assets.compilers.unit import CompileOptions
from shader_assets.kinds import FORMATS, KINDS
from shader_assets.layout.figures import BUDGETS
from shader_assets.report import formats, page
from shader_assets.report.table import table
from tests.support.projects import compute

SLANG = """
RWStructuredBuffer<float> values;
[shader("compute")] [numthreads(4, 1, 1)] void run() { values[0] = 1; }
"""
BLOCKS = """
layout(binding = 0) buffer Values { float values[]; } views[2];
layout(push_constant) uniform Push { vec3 shift; };
layout(constant_id = 0) const float GAIN = 1;
"""
GLSL = compute(head=BLOCKS, body="views[1].values[0] = shift.x * GAIN * N;")


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_publishes_its_rows_files_and_a_fresh_clone_knows_them(workspace, name):
    workspace.write({"a.slang": SLANG, "b.slang": SLANG}).configure(f'[sets.old]\nemit = "{name}"')
    steps = [each.step for each in workspace.build_well().outcomes]
    assert KINDS[name].signature, "without one, a fresh clone would take any file of its name"
    assert KINDS[name] in {step.kind for step in steps}
    assert workspace.outputs().keys() == {path for step in steps for path in step.files}

    remove_shader = (workspace.root / "b.slang").unlink
    for change in (remove_shader, lambda: workspace.configure("[sets.new]\nemit = []")):
        shutil.rmtree(workspace.out / ".shader-assets")
        change()
        clean = workspace.clean_outputs()
        assert workspace.build_well(check=True).removed == sorted(workspace.outputs().keys() - clean.keys())
        workspace.build_well()
        assert workspace.outputs() == clean


def test_a_fresh_clone_keeps_files_that_are_only_named_like_ours(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    kinds = [kind for kind in FORMATS.values() if kind.name != "cpp"]
    paths = [
        p for k in kinds for p in k.paths("vulkan1.3", "shaders", "a.comp" if k.scope == "shader" else None)
    ]
    workspace.write({f"build/{path}": "{}" for path in paths})
    shutil.rmtree(workspace.out / ".shader-assets")
    assert workspace.build_well().removed == []


def test_a_fresh_clone_keeps_numbered_copies_of_files_that_have_no_parts(workspace):
    workspace.write({"a.comp": compute()}).configure('emit = ["cpp", "rust"]\ncpp_files = 2').build_well()
    folder = workspace.out / "vulkan1.3"
    shutil.copy(folder / "shaders.rs", folder / "shaders_2.rs")
    shutil.copy(folder / "shaders_spirv.h", folder / "shaders_1_spirv.h")
    shutil.rmtree(workspace.out / ".shader-assets")
    workspace.configure("emit = []").build_well()
    assert {path.name for path in folder.glob("shaders?*")} == {"shaders_2.rs", "shaders_1_spirv.h"}


@pytest.mark.parametrize("option", [f.name for f in structs.fields(CompileOptions) if f.type is bool])
def test_a_compile_option_reaches_variants(workspace, option):
    source = GLSL.replace("main", "shift_view") if option == "library" else GLSL
    workspace.write({"a.comp": source}).configure(f"{option} = true\ndefines.N = 2").build_well()
    alone = workspace.module("a.comp")
    workspace.configure(f"{option} = true\nvariants.N = [2, 3]").build_well()
    assert workspace.module("a.comp.N-2") == alone


def test_an_option_that_a_compiler_ignores_recompiles_nothing(workspace):
    workspace.write({"a.comp": compute(), "b.slang": SLANG}).build_well()
    assert workspace.configure("scalar_layout = true").build_well().compiled == ["b.slang"]


@pytest.mark.parametrize("budget", BUDGETS)
def test_budgets_and_the_report_agree_on_a_figure(workspace, budget):
    workspace.write({"a.comp": GLSL}).configure("defines.N = 2")
    with Builder(workspace.root, cache=workspace.cache) as builder:
        planned = builder.plan()
        with builder.session(planned) as session:
            modules = table(planned, session.executor.run(planned.steps), session.cache.load)
    figure = BUDGETS[budget]
    (found,) = modules[figure.name]
    assert found, "the shader above needs some of what this figure counts"
    assert figure.title in page.to_html(modules)
    assert figure.name.replace("_", " ") in formats.to_text(modules)
    assert workspace.configure(f"defines.N = 2\nbudgets.{budget} = {found}").errors() == []
    (error,) = workspace.configure(f"defines.N = 2\nbudgets.{budget} = {found - 1}").errors()
    assert f" {found}" in error
