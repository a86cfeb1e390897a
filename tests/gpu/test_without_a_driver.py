"""The parts of the GPU figures that need no Vulkan driver."""

import pytest

from shader_assets.gpu import model, partners, statistics
from shader_assets.layout.link import link
from shader_assets.toolchain import spirv_tools
from tests.layout.shaders import glsl, layout_of
from tests.support.projects import compute

VARYINGS = "layout(location = 0) {0} vec3 normal; layout(location = 2) flat {0} ivec2 ids[2];"


@pytest.mark.parametrize(("stage", "direction"), [("vert", "out"), ("frag", "in")])
def test_a_generated_partner_is_valid_and_links_with_its_shader(stage, direction):
    shader = glsl(VARYINGS.format(direction), stage)
    spirv, _ = partners.partner_of(shader.entry_points[0], draws_points=False)
    spirv_tools.validate(spirv, "vulkan1.3")
    partner = layout_of(spirv)
    link([("shader", shader), ("partner", partner)])
    (entry,) = partner.entry_points
    matching = entry.inputs if stage == "vert" else entry.outputs
    assert sorted(variable.location for variable in matching) == [0, 2]


def test_the_worst_figures_are_the_lowest_occupancy_and_the_highest_of_the_rest():
    light, heavy = {"registers": 24, "occupancy": 32}, {"registers": 128, "occupancy": 8, "spills": 3}
    assert model.worst([light, heavy]) == heavy
    assert model.is_worse(light, heavy) and not model.is_worse(heavy, light)
    assert model.describe_changes(light, heavy) == "registers 24 to 128, occupancy 32 to 8"


def test_a_project_that_names_gpus_builds_without_them_on_request(workspace):
    workspace.write({"a.comp": compute()}).configure('gpus = ["navi21"]')
    result = workspace.build_well(gpus=False)
    assert result.compiled == ["a.comp"]
    assert not any(outcome.step.kind.needs_driver for outcome in result.outcomes)


def test_nvidias_statistics_lose_their_rubbish_and_what_is_not_given_is_absent():
    given = {
        "Register Count": 32,
        "Binary Size": 83456,
        "Stack Size": 0,
        "Local Memory Size": 16 << 32 | 1552,
    }
    own = statistics.cleaned(4, given)
    assert statistics.figures_of(4, own) == {"registers": 32, "scratch_bytes": 1552, "code_bytes": 83456}
    assert statistics.figures_of(99, own) == {}


@pytest.mark.parametrize("driver_id", [1, 2], ids=["Windows", "AMDVLK"])
def test_amds_own_driver_gives_the_shared_memory_in_use_and_not_its_limit(driver_id):
    given = {"numUsedVgprs": 24, "numUsedSgprs": 18, "scratchMemUsageInBytes": 16}
    given |= {"ldsSizePerLocalWorkGroup": 65536, "ldsUsageSizeInBytes": 512}
    assert statistics.figures_of(driver_id, given) == {
        "registers": 24,
        "scratch_bytes": 16,
        "shared_bytes": 512,
    }


def test_panvks_statistics_give_five_figures():
    given = {"Instructions": 1438, "Code size": 11520, "Threads": 1, "Spills": 339, "Fills": 334}
    figures = statistics.figures_of(20, given | {"Registers used": 64, "Uniforms used": 3})
    assert figures == {
        "registers": 64,
        "occupancy": 1,
        "spills": 339,
        "instructions": 1438,
        "code_bytes": 11520,
    }
