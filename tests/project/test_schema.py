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
from msgspec import structs

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from shader_assets.project import schema
from shader_assets.project.tables import TopTable
from tests.support.projects import compute

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads(schema.text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def tables(shape=SCHEMA, place=lambda value: value, seen=None):
    """Yields the schema of each table, with a function that puts such a table where it belongs in a file."""
    seen = set() if seen is None else seen
    if "$ref" in shape and shape["$ref"] not in seen:
        seen.add(shape["$ref"])
        yield from tables(SCHEMA["definitions"][shape["$ref"].rpartition("/")[2]], place, seen)
    for option in [*shape.get("anyOf", ()), *shape.get("allOf", ())]:
        yield from tables(option, place, seen)
    if isinstance(shape.get("items"), dict):
        yield from tables(shape["items"], lambda value: place([value]), seen)
    if isinstance(shape.get("additionalProperties"), dict):
        yield from tables(shape["additionalProperties"], lambda value: place({"a": value}), seen)
    if "properties" in shape:
        yield shape, place
        needed = {name: shape["properties"][name].get("enum", "a")[0] for name in shape.get("required", ())}
        for name, inner in shape["properties"].items():
            yield from tables(inner, lambda value, name=name: place(needed | {name: value}), seen)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(inner)}" for key, inner in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def project_with(workspace, settings):
    text = "".join(f"{key} = {as_toml(value)}\n" for key, value in settings.items())
    # A function equals only itself, so that field would make all projects differ.
    return structs.replace(Builder(workspace.root).plan(config=text.encode()).project, source_at=None)


def test_every_setting_has_a_description():
    properties = [pair for shape, _ in tables() for pair in shape["properties"].items()]
    assert {"strip", "match", "nightly", "t", "registers", "mat4", "align", "from"} <= dict(properties).keys()
    assert [name for name, shape in properties if len(shape.get("description", "").split()) < 3] == []


def test_the_schema_and_the_reader_take_the_same_names_in_every_table(workspace, monkeypatch):
    monkeypatch.setattr("shader_assets.base.suggestions.LONGEST_LIST", 10_000)
    # A macro's `{ defined = false }` is one value, and a pass of the user's own takes any key.
    closed = [
        (shape["properties"], place)
        for shape, place in tables()
        if shape.get("additionalProperties") is False and "defined" not in shape["properties"]
    ]
    assert len(closed) > 25
    for names, place in closed:
        chosen_pass = {"pass": names["pass"]["enum"][0]} if "pass" in names else {}
        with pytest.raises(ConfigError) as refusal:
            project_with(workspace, place(chosen_pass | {"wrong": 1}))
        allowed = str(refusal.value).split("allowed: ")[1]
        assert [*chosen_pass, *allowed.split(", ")] == list(names)


def test_writing_out_the_defaults_that_the_schema_shows_changes_nothing(workspace):
    def defaults(shape):
        if "allOf" in shape and "default" not in shape:
            shape = SCHEMA["definitions"][shape["allOf"][0]["$ref"].rpartition("/")[2]]
        found = {name: defaults(inner) for name, inner in shape.get("properties", {}).items()}
        return shape.get("default", {name: value for name, value in found.items() if value != {}})

    written = defaults(SCHEMA)
    assert (written["optimize"], written["memory"], written["dagster"]["nightly"]) == (
        "none",
        "8 GB",
        "02:00",
    )
    VALIDATOR.validate(written)
    workspace.write({"a.comp": compute()})
    assert project_with(workspace, written) == project_with(workspace, {"cross": {}})


@pytest.mark.parametrize(
    "edit",
    [
        "strip",
        "tools.passes:tag",
        {"pass": "passes:tag", "level": 2},
        {"pass": "remap-bindings", "bindings": {"albedo": [1, 0]}, "sets": {"0": 2}},
        {"pass": "specialize-length", "arrays": "a", "id": 0},
        {"pass": "set-constants", "freeze": 3},
        {"pass": "rename-entry", "from": "main", "to": "start"},
    ],
)
def test_the_schema_takes_an_edit_that_the_reader_takes(workspace, edit):
    VALIDATOR.validate({"edits": [edit]})
    (shader,) = project_with(workspace.write({"a.comp": compute()}), {"edits": [edit]}).sets[0].shaders
    assert len(shader.settings.edit.edits) == 1


def test_the_command_prints_a_valid_schema(workspace):
    jsonschema.Draft7Validator.check_schema(printed := json.loads(workspace.cli("schema").stdout))
    assert list(printed["properties"]) == list(TopTable.settings)


def test_the_manuals_examples_and_the_projects_here_fit():
    texts = [
        path.read_text("utf-8-sig")
        for folder in ("shaders", "tests")
        for path in (ROOT / folder).rglob("shaders.toml")
    ]
    texts += [
        text
        for page in ROOT.glob("docs/**/*.md")
        for text in re.findall(r"```toml(?: file=shaders.toml)?\n(.*?)```", page.read_text(), re.S)
    ]
    texts = [f"edits = {text}" if text.startswith("{") else text for text in texts]
    examples = [
        table for table in map(tomllib.loads, texts) if not table.keys().isdisjoint(TopTable.settings)
    ]
    assert len(examples) > 15
    assert [error.message for example in examples for error in VALIDATOR.iter_errors(example)] == []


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
        *("edits = 'nope'", "edits = { pass = 'strip', to = 'a' }", "host_types.cpp.vec5 = 'V'"),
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


@pytest.mark.full
def test_the_documented_shell_completion_completes():
    (line,) = re.findall(r"^eval .*bash_source.*?\"", (ROOT / "docs/reference/build.md").read_text(), re.M)
    script = f"{line}; COMP_WORDS=(shader-assets build --wa); COMP_CWORD=2; "
    script += "_shader_assets_completion shader-assets; echo $COMPREPLY"
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}) == b"--watch\n"
