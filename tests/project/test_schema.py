"""The schema for editors takes what a build takes, and the settings' file may be named in any letter case."""

import json
import os
import re
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import jsonschema
import pytest

from shader_assets.errors import ConfigError
from shader_assets.project import load, schema
from tests.support.projects import compute

ROOT = Path(__file__).parents[2]
VALIDATOR = jsonschema.Draft7Validator(json.loads(schema.text()))


def test_the_command_prints_a_valid_schema(workspace):
    jsonschema.Draft7Validator.check_schema(printed := json.loads(workspace.cli("schema").stdout))
    assert list(printed["properties"]) == load.TOP_NAMES


def test_the_manuals_examples_and_the_projects_here_fit():
    texts = [
        path.read_text("utf-8-sig")
        for folder in ("shaders", "tests")
        for path in (ROOT / folder).rglob("shaders.toml")
    ]
    texts += [
        text
        for page in ROOT.glob("docs/*.md")
        for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
    ]
    texts = [f"edits = {text}" if text.startswith("{") else text for text in texts]
    examples = [each for each in map(tomllib.loads, texts) if not each.keys().isdisjoint(load.TOP_NAMES)]
    assert len(examples) > 15
    assert [error.message for each in examples for error in VALIDATOR.iter_errors(each)] == []


@pytest.mark.parametrize(
    "text",
    [
        *(
            "optimise = 'size'",
            "targets = ['metal']",
            "strip = 1",
            "hlsl.shifts.x = 1",
            "[[rules]]\nstrip = true",
        ),
        *("variants = [{ defines = {} }]", "[sets.a]\nout = 'x'", "warnings = 'loud'", "cross.msl.nope = 1"),
    ],
)
def test_a_mistake_fails_both_the_schema_and_the_build(workspace, text):
    assert not VALIDATOR.is_valid(tomllib.loads(text))
    with pytest.raises(ConfigError):
        workspace.configure(text).build()


def test_the_settings_are_read_in_any_letter_case(workspace):
    workspace.write({"a.comp": compute("N"), "Shaders.TOML": "defines.N = 4"})
    assert workspace.cli("build", "Shaders.TOML").returncode == 0
    assert workspace.workgroup("a.comp") == 4
    assert (
        workspace.write({"Shaders.TOML": "strip = 3"}).cli("build").stderr.startswith("Shaders.TOML:1: error")
    )
    assert "both Shaders.TOML and shaders.toml" in workspace.configure("").cli("build").stderr


def test_the_documented_shell_completion_completes():
    (line,) = re.findall(r"^eval .*bash_source.*?\"", (ROOT / "docs/commands.md").read_text(), re.M)
    script = f"{line}; COMP_WORDS=(shader-assets build --wa); COMP_CWORD=2; "
    script += "_shader_assets_completion shader-assets; echo $COMPREPLY"
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}) == b"--watch\n"
