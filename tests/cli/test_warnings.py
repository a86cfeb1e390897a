"""Warnings and diagnostics, as CI and editors take them."""

import json

import pytest

from shader_assets.errors import ConfigError
from tests.support.projects import compute

HEADER = "// a comment that swallows a line \\\n\n"
USER = compute(1, '#include "lib.h"')


def test_a_warning_as_an_error_fails_its_shader_and_keeps_the_last_output(workspace):
    workspace.write({"a.comp": USER, "b.comp": compute(), "lib.h": HEADER}).build_well()
    good = workspace.outputs()
    result = workspace.configure("warnings = 'error'").build()
    assert result.failed == ["a.comp"] and str(result.diagnostics[0]).startswith("lib.h:1: error: 'line cont")
    assert not workspace.write({"a.comp": compute(2, '#include "lib.h"')}).build().ok
    assert workspace.outputs() == good
    for settings in ("warnings = 'error'\nignore_warnings = 'LINE Continuation'", "warnings = 'hide'"):
        assert workspace.configure(settings).build_well().diagnostics == []
    assert len(workspace.configure("ignore_warnings = 'other'").build_well().diagnostics) == 1


def test_a_warning_about_the_settings_is_an_error_too(workspace):
    rule = "warnings = 'error'\n[[rules]]\nmatch = 'nothing'"
    with pytest.raises(ConfigError, match=r"shaders\.toml:3: error: .*no shader matches"):
        workspace.write({"a.comp": compute()}).configure(rule).build()
    assert workspace.configure(f"ignore_warnings = 'no shader'\n{rule}").build_well().diagnostics == []


@pytest.mark.parametrize("settings", ["", "warnings = 'error'", "targets = ['vulkan1.1', 'vulkan1.3']"])
def test_a_repeated_warning_is_printed_once(workspace, settings):
    workspace.write({f"{name}.comp": USER for name in "abc"} | {"lib.h": HEADER}).configure(settings)
    assert workspace.cli("build").stderr.count("line continuation") == 1


def test_json_has_the_diagnostics_of_a_build_a_repeated_one_and_a_stopped_one(workspace):
    def diagnostics():
        return json.loads(workspace.cli("build", "--json").stdout)["diagnostics"]

    workspace.write({"a.comp": USER, "lib.h": HEADER})
    (warning,) = first = diagnostics()
    assert [warning[key] for key in ("path", "line", "level")] == ["lib.h", 1, "warning"]
    assert warning["included_from"] == [{"path": "a.comp", "line": 2}]
    assert diagnostics() == diagnostics() == first
    workspace.configure("\nstrip = 3")
    assert [(each["path"], each["line"], each["level"]) for each in diagnostics()] == [
        ("shaders.toml", 2, "error")
    ]


def test_debug_information_that_strip_removes_is_noted(workspace):
    settings = "warnings = 'error'\nstrip = true\n[[rules]]\nmatch = 'a.comp'\ndebug = true\n"
    workspace.write({"a.comp": compute(), "b.comp": compute()}).configure(settings)
    [note] = map(str, workspace.build_well().diagnostics)
    assert "note: `strip` removes what `debug` adds to a.comp; set `strip = false`" in note
    assert workspace.configure(f"{settings}strip = false").build_well().diagnostics == []
    assert b"void main" in workspace.module("a.comp")
