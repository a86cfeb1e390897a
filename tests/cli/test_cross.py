import json

import pytest

from shader_assets.cli.cross import command
from shader_assets.kinds import TRANSLATIONS
from shader_assets.project.cross_options import CrossOptions
from tests.outputs.cross.compilers import cross, mix, module


def run(workspace, spirv, *arguments):
    return workspace.write({"a.spv": spirv}).cli("cross", "a.spv", *arguments)


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_it_prints_each_language(workspace, language):
    done = run(workspace, mix(), "--to", language)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", cross(mix(), language).text)


def test_options_reach_the_text_and_the_map_goes_to_a_file(workspace):
    options = ["--argument-buffers", "--discrete-set", 1, "--version", "3.0"]
    assert run(workspace, mix(), "--to", "msl", *options, "-o", "a.msl", "--slots", "a.json").stdout == ""
    expected = cross(mix(), "msl", argument_buffers=True, discrete_sets=[1], version="3.0")
    assert (workspace.root / "a.msl").read_text() == expected.text
    found = json.loads((workspace.root / "a.json").read_text())
    assert [slot["slot"] for slot in found["slots"]] == [slot.slot for slot in expected.slots.slots]
    assert "register(b1)\n" in run(workspace, mix(), "--to", "hlsl", "--shader-model", 50).stdout
    assert len(json.loads(run(workspace, mix(), "--to", "cross-reflection").stdout)["textures"]) == 2


def test_the_text_and_its_map_are_written_together_or_not_at_all(workspace):
    assert run(workspace, mix(), "--to", "msl", "-o", "new/a.msl", "--cache", "own").returncode == 0
    assert (workspace.root / "own").is_dir()
    failed = run(workspace, mix(), "--to", "msl", "--slots", "a.json", "-o", "new/a.msl/b.msl")
    assert (failed.returncode, (workspace.root / "a.json").exists()) == (1, False)
    assert (workspace.root / "new/a.msl").read_text() == cross(mix(), "msl").text


def test_every_option_of_the_configuration_has_a_flag():
    options = {name for language in TRANSLATIONS for name in CrossOptions().of(language).__struct_fields__}
    assert options - {parameter.name for parameter in command.params} == {"embed"}


def test_a_flag_shows_its_settings_help_and_the_languages_that_have_it(workspace):
    shown = " ".join(workspace.cli("cross", "--help").stdout.split())
    assert "--flip-vertex-y Whether to negate the y of the vertex position" in shown
    assert "--flatten-blocks GLSL, ESSL: Whether to turn each uniform" in shown
    assert "--es / --no-es GLSL: Whether to write GLSL ES" in shown
    assert "--point-size-compat / --no-point-size-compat HLSL: " in shown
    assert "or else 310. MSL: The version of the Metal Shading Language" in shown


def test_robust_clamps_and_validation_follows_the_source_target(workspace):
    body = "layout(binding = 0) buffer B { int n[4]; }; void main() { n[n[0]] = 1; }"
    spirv = module(body, "comp")
    assert "clamp(" in run(workspace, spirv, "--to", "glsl", "--robust").stdout
    assert "clamp(" not in run(workspace, spirv, "--to", "glsl").stdout
    refused = run(workspace, spirv, "--to", "glsl", "--source-target", "vulkan1.0")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.startswith("a.spv:1: error: not valid for vulkan1.0")
    assert (
        run(workspace, spirv, "--to", "glsl", "--source-target", "vulkan1.0", "--no-validate").returncode == 0
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--to", "glsl", "--shader-model", "5.0"], 2, "--shader-model is not an option of glsl"),
        (["--to", "essl", "--version", "450"], 2, "--version of essl is one of 100, 300, 310, 320"),
        (["--to", "glsl", "-o", "./a.spv"], 2, "must be different files"),
        (["--to", "glsl", "--version", "450", "--es"], 2, "version 450 does not go with es = true"),
        (
            ["--to", "glsl", "--entry", "other"],
            1,
            "a.spv:1: error: the module has no entry point named other",
        ),
    ],
)
def test_wrong_options_are_explained(workspace, arguments, status, message):
    done = run(workspace, mix(), *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_a_file_that_is_no_module_fails_with_one_line(workspace):
    done = run(workspace, b"#version 450\n", "--to", "glsl")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "magic number" in done.stderr


def test_a_loss_names_the_flags_that_allow_it(workspace):
    head = "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out float kept;"
    spirv = module(head + "void main() { gl_PointSize = kept = 2; }", "vert")
    refused = run(workspace, spirv, "--to", "hlsl")
    flags = refused.stderr.partition("to accept that, pass ")[2].split()
    assert (refused.returncode, flags) == (1, ["--allow", "transform_feedback", "--allow", "point_size"])
    assert run(workspace, spirv, "--to", "hlsl", *flags).returncode == 0


def test_wgsl_needs_no_spirv_cross(workspace):
    workspace.write({"a.spv": mix()})
    absent = {"SHADER_ASSETS_SPIRV_CROSS": str(workspace.top / "absent")}
    statuses = [workspace.cli("cross", "a.spv", "--to", to, env=absent).returncode for to in ("wgsl", "glsl")]
    assert statuses[0] == 0 != statuses[1]
