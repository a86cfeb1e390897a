import json
from pathlib import Path

import pytest

from tests.cli.test_watch import watching
from tests.support.kernels import LARGE, RAYS, SMALL, SPILLING, kernel, measured

NAVI = 'gpus = ["navi21"]\n'


@pytest.mark.parametrize(
    ("name", "past"), [("registers", -1), ("spills", -1), ("scratch_bytes", -1), ("occupancy", 1)]
)
def test_a_budget_holds_at_its_limit_and_fails_one_past_it(workspace, name, past):
    workspace.write({"small.comp": kernel(SMALL), "large.comp": kernel(SPILLING)}).configure(NAVI)
    figure = measured(workspace.build_well())["large.comp"].figures[name]
    assert workspace.configure(f"{NAVI}budgets.{name} = {figure}").errors() == []

    [error] = workspace.configure(f"{NAVI}budgets.{name} = {figure + past}").errors()
    assert error.startswith(f"large.comp:1: error: over budget: {name} is {figure} on navi21")
    assert workspace.errors() == workspace.errors(select=["large.comp"]) == [error]
    assert workspace.errors(select=["small.comp"]) == []


def test_an_error_lists_the_variants_that_are_over_the_budget(workspace):
    median = (Path(__file__).parents[2] / "docs/examples/gpu-figures/median.comp").read_text()
    workspace.write(
        {"m.comp": median.replace("void main", "#if TAPS > 3\nshared int pad;\n#endif\nvoid main")}
    )
    settings = f'{NAVI}targets = ["vulkan1.2", "vulkan1.3"]\nvariants.TAPS = [3, 9, 11]\n'
    modules = measured(workspace.configure(settings).build_well())
    assert 16 * 1024 < modules["m.comp.TAPS-9"].figures["scratch_bytes"] < 24 * 1024
    size = max(path.stat().st_size for path in workspace.out.rglob("*TAPS-3.spv"))
    result = workspace.configure(f'{settings}budgets = {{ scratch_bytes = "24 KB", size = {size} }}').build()
    errors = [error for outcome in result.outcomes for error in outcome.diagnostics]
    assert {(error.text.split()[2], error.only_for) for error in errors} == {
        ("scratch_bytes", (("TAPS-11",),)),
        ("size", (("TAPS-9",), ("TAPS-11",))),
    }


def test_a_budget_that_cannot_be_checked_says_so(workspace):
    workspace.write({"a.comp": RAYS}).configure('gpus = ["polaris10"]\nbudgets.spills = 0')
    [warning] = workspace.build_well().diagnostics
    assert warning.text.startswith("the budget for spills is not checked on polaris10: the driver lacks")
    rules = 'rules = [{ match = "b.comp", gpus = ["navi21"] }, { match = "c.comp", gpus = [] }]'
    workspace.write({"b.comp": kernel(SMALL), "c.comp": kernel(SMALL)})
    [warning] = workspace.configure(f"budgets.spills = 0\n{rules}").build_well().diagnostics
    assert warning.text.startswith("the GPU budgets of a.comp are not checked: set `gpus`")


def test_a_budget_names_the_program_that_the_driver_merged_a_stage_into(workspace):
    workspace.copy(Path(__file__).parents[1] / "data/gpu/stages").configure(f"""{NAVI}scalar_layout = true
        rules = [{{ match = "plain.vert", budgets.registers = 1 }}]
        sets.stages.pipelines.lines = ["plain.vert", "lines.geom", "plain.frag"]""")
    [error] = workspace.errors()
    assert error.endswith("the limit is 1 (Vertex + Geometry Shader, in the pipeline lines)")


def test_watch_tells_how_a_save_moved_the_figures(workspace):
    workspace.write({"k.comp": kernel(LARGE)}).configure(NAVI)
    large = measured(workspace.build_well())["k.comp"].figures
    small = measured(workspace.write({"k.comp": kernel(SMALL)}).build_well())["k.comp"].figures
    with watching(workspace) as until:
        workspace.write({"k.comp": "nonsense"})
        until("the last good outputs stay")
        workspace.write({"k.comp": kernel(LARGE)})
        assert until("navi21").startswith(
            f"k.comp (vulkan1.3, navi21): worse: registers {small['registers']} to {large['registers']}, "
            f"occupancy {small['occupancy']} to {large['occupancy']}, "
        )
    with watching(workspace, "--json") as until:
        workspace.write({"k.comp": kernel(SMALL)})
        [change] = json.loads(until('"gpu":"navi21"'))["gpu_changes"]
        assert (change["module"], change["before"], change["after"]) == ("k.comp", large, small)


def test_watch_says_what_is_worse_than_at_its_start(workspace):
    workspace.copy(Path(__file__).parents[2] / "docs/examples/gpu-figures")
    settings = f"{NAVI}optimize = 'performance'\nrules = [{{ match = 'median.comp', variants.TAPS = [5] }}]"
    median = (workspace.configure(settings).root / "median.comp").read_text()
    with watching(workspace, "--json") as until:

        def saved(files):
            workspace.write(files)
            [change] = json.loads(until('"gpu":"navi21"'))["gpu_changes"]
            return change["worse"], change["text"]

        worse, text = saved({"median.comp": median.replace("TAPS * TAPS", "(TAPS + 6) * (TAPS + 6)")})
        assert worse and text.startswith("worse: ") and "scratch bytes 0 to " in text
        worse, text = saved({"median.comp": median.replace("TAPS * TAPS", "(TAPS + 5) * (TAPS + 5)")})
        assert worse and text.startswith("still worse than at the start: ")
        worse, text = saved({"median.comp": median})
        assert not worse and text.startswith("registers ") and "occupancy " in text
        worse, text = saved({"shaders.toml": settings.replace("[5]", "[3, 5, 7]")})
        assert worse and text.startswith("new, and worse than the shader's other modules: occupancy ")


def test_watch_follows_a_named_variant_whose_defines_change(workspace):
    def settings(big):
        return f'{NAVI}variants = [{{ name = "high", defines = {{ BIG = {big} }} }}]'

    large, small = (kernel(size).partition("\n")[2] for size in (LARGE, SMALL))
    workspace.write({"k.comp": f"#version 450\n#if BIG\n{large}#else\n{small}#endif\n"}).configure(
        settings(0)
    )
    with watching(workspace, "--json") as until:
        workspace.configure(settings(1))
        [change] = json.loads(until('"change":'))["gpu_changes"]
    assert change["module"] == "k.comp.high"
    assert change["before"]["registers"] < change["after"]["registers"]


def test_a_budget_for_a_figure_that_a_driver_never_gives_is_one_warning(workspace):
    workspace.write({"a.comp": kernel(SMALL), "b.comp": kernel(SMALL + 1)})
    rule = '[[rules]]\nmatch = "b.comp"\nbudgets.occupancy = 1'
    workspace.configure(f'gpus = ["navi21", "tigerlake"]\nbudgets = {{ registers = 99, spills = 0 }}\n{rule}')
    text = "the budget for {} is not checked on tigerlake: the driver does not give it"
    expected = [f"shaders.toml:1: warning: {text.format(name)}" for name in ("registers", "occupancy")]
    assert list(map(str, workspace.build_well().diagnostics)) == expected
