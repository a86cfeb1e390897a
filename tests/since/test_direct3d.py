"""`diff --since` for the target d3d12."""

from tests.support import direct3d
from tests.support.deployment import edit


def test_a_moved_register_and_a_new_shader_model_are_told(checkout):
    direct3d.project(checkout, direct3d.BOTH, "emit = []\nhlsl.shader_model = '6.2'").commit()
    edit(checkout, "shaders.toml", "6.2", "6.5")
    edit(checkout, "blur.comp.hlsl", "* gain", "* sin(gain)")
    checkout.write({"d3d.h": "#define t3 t4"})
    edit(
        checkout,
        "blur.comp.hlsl",
        "SRV(t3, space = 1, numDescriptors = 2)",
        "SRV(t4, space = 1, numDescriptors = 2)",
    )
    done = checkout.diff()
    assert done.exit_code == 1
    assert "breaking: blur.comp.hlsl (d3d12)" in done.stdout and "t4, space1" in done.stdout
    assert "shader model 6.5 is now needed, by blur.comp.hlsl on d3d12" in done.stdout
    sizes = done.stdout.partition("Sizes")[2]
    assert "(main d3d12)" in sizes and "(main vulkan1.3)" in sizes


def test_a_revision_with_the_format_dxil_is_compared_and_its_files_count_as_lost(checkout):
    rule = "[[rules]]\nmatch = 'other.comp.hlsl'\nskip = 'dxil'"
    direct3d.project(checkout, "['vulkan1.3']", f"emit = ['dxil']\n{rule}").commit()
    direct3d.project(checkout, direct3d.BOTH, "emit = []")
    found = checkout.found(status=1)
    assert (found["change"], found["compared"], found["changed"]) == ("breaking", 1, 0)
    assert [module["target"] for module in found["added"]] == ["d3d12"]
    [lost] = found["layouts"]
    assert "no longer written" in lost["details"][0]
    assert checkout.found("--target=d3d12", status=0)["change"] == "none"

    edit(checkout, "blur.comp.hlsl", "float gain; float2 offset;", "float2 offset; float gain;")
    found = checkout.found("--target=d3d12", status=1)
    assert [layout["module"]["source"] for layout in found["layouts"]] == ["blur.comp.hlsl"]
