"""GPU figures, from RADV's null device."""

import re
from pathlib import Path

from tests.support.kernels import LARGE, SMALL, kernel, without_drivers
from tests.support.projects import fragment

GPUS = 'gpus = ["navi21"]\n'
SCRATCH = """void main() {
    float table[999];
    for (uint i = 0; i < rounds; ++i) table[i] = values[i];
    values[0] = table[rounds / 2];
"""


def test_figures_by_largest_change_though_the_revision_names_no_gpu(checkout):
    checkout.commit({"shaders.toml": "", **dict.fromkeys(("a.comp", "b.comp", "same.comp"), kernel(SMALL))})
    checkout.write({"a.comp": kernel(SMALL + 1), "b.comp": kernel(LARGE)})
    checkout.configure(GPUS + "budgets.registers = 64")
    found = checkout.found(status=1)
    assert [each["module"]["source"] for each in found["gpus"]] == ["b.comp", "a.comp"]
    old, new = found["gpus"][0]["old"], found["gpus"][0]["new"]
    assert old["registers"] < 64 < LARGE <= new["registers"] and new["occupancy"] < old["occupancy"]
    assert f"over budget: registers is {new['registers']} on navi21" in found["failed"][0]["error"]
    words = ", ".join(f"{name} {old[name]} to {new[name]}" for name in ("registers", "occupancy"))
    assert f"\n| `b.comp` | `navi21` | worse: {words}, " in checkout.diff("--format=markdown").stdout
    assert checkout.found("--no-gpus")["gpus"] == []

    done = checkout.cli("diff", "--since=HEAD", env=without_drivers(checkout.top))
    assert done.returncode == 1 and "2 of 3 modules changed" in done.stdout
    assert re.search("Errors in the working tree\n  drivers: .*RADV", done.stdout)
    assert "GPU figure" not in done.stdout


def test_scratch_memory_and_a_heavier_variant_are_worse_and_come_first(checkout):
    median = (Path(__file__).parents[2] / "docs/examples/gpu-figures/median.comp").read_text()
    rules = 'rules = [{ match = "taps.comp", variants.TAPS = [5] }]'
    checkout.configure(f'{GPUS}optimize = "performance"\n{rules}')
    fixed = median.replace("TAPS", "5")
    checkout.commit({"taps.comp": median, "scratch.comp": fixed, "better.comp": kernel(LARGE)})
    checkout.write({"scratch.comp": fixed.replace("5 * 5", "11 * 11"), "better.comp": kernel(SMALL)})
    checkout.configure(f'{GPUS}optimize = "performance"\n{rules.replace("[5]", "[3, 5, 7]")}')
    assert [
        (*map(c["module"].get, ("source", "label")), c["worse"], c["is_new"])
        for c in checkout.found()["gpus"]
    ] == [
        ("scratch.comp", "", True, False),
        ("taps.comp", "TAPS-7", True, True),
        ("better.comp", "", False, False),
    ]
    text = checkout.diff().stdout
    assert "; 2 worse on a GPU\n" in text and re.search(
        r"scratch.comp +navi21 +worse: .*scratch bytes 0 to", text
    )
    assert re.search(r"\(TAPS-7\) +navi21 +new, and worse than .*: occupancy \d+ to \d+\n", text)


def test_a_renamed_shader_is_judged_against_its_old_self(checkout):
    checkout.configure(GPUS).commit({"old.comp": kernel(LARGE)})
    checkout.git("mv", str(checkout.root / "old.comp"), str(checkout.root / "new.comp"))
    checkout.write({"new.comp": kernel(LARGE).replace("void main() {", SCRATCH)})
    [change] = checkout.found(status=1)["gpus"]
    assert change["module"]["source"] == "new.comp" and change["worse"]


def test_figures_that_come_or_go_are_told(checkout):
    vertex = "#version 450\nvoid main() { gl_Position = vec4(1); }\n"
    refused = kernel(SMALL).replace("450", "460\n#extension GL_NV_shader_sm_builtins : require", 1)
    refused = refused.replace("gl_GlobalInvocationID.x", "gl_SMIDNV")
    checkout.configure(GPUS + '[sets.main]\npipelines.lit = ["d.vert", "e.frag"]')
    checkout.commit(
        {
            "a.comp": kernel(SMALL),
            "b.comp": refused,
            "c.comp": refused,
            "d.vert": vertex,
            "e.frag": fragment(),
        }
    )
    checkout.write(
        {
            "a.comp": refused,
            "b.comp": kernel(SMALL),
            "c.comp": refused.replace("1.0", "2.0"),
            "e.frag": fragment("nonsense"),
        }
    )
    text = checkout.diff().stdout
    assert re.search(r"a.comp +navi21 +no longer measured: .*VK_NV_shader_sm_builtins", text)
    assert re.search(
        r"b.comp +navi21 +registers \d+, .*; not measured before: .*VK_NV_shader_sm_builtins", text
    )
    assert re.search(r"d.vert +navi21 +no longer measured: main/e.frag.compiled failed", text)
    assert "are not measured on some GPU: a.comp, c.comp\n" in text
