"""`--diagnostics msvc`, read as MSBuild reads a tool's output."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shader_assets.cli.messages import for_msvc
from shader_assets.errors import Diagnostic
from tests.cli.test_watch import watching
from tests.support.msbuild import error_list
from tests.support.projects import fragment

MSVC = ("--diagnostics", "msvc")


def test_the_pattern_reads_the_four_kinds_of_line_that_msbuild_documents():
    log = (
        "a.cs(7,2): warning X1: unused\nC:\\d\\b.resx(2) : error X2: no: way\n"
        "cl : Command line warning X3 : odd\nerror X4: lost\nb.cpp(4): note: fine\n0 errors"
    )
    assert error_list(log) == [
        ("a.cs", 7, "warning", "unused"),
        ("C:\\d\\b.resx", 2, "error", "no: way"),
        ("cl", None, "warning", "odd"),
        ("", None, "error", "lost"),
    ]


def test_errors_and_warnings_have_whole_paths_and_an_include_chain_is_notes(workspace):
    workspace.configure('include = ["../lib (x86)"]\n[[rules]]\nmatch = "none.*"\nstrip = true\n')
    workspace.write(
        {"a.frag": fragment(head='#include "bad.h"'), "../lib (x86)/bad.h": "\n\nint n = nope;\n"}
    )
    done = workspace.cli("build", *MSVC, "--json")
    found = error_list(done.stderr)
    assert done.returncode == 1
    assert found[0][:3] == (str(workspace.root / "shaders.toml"), 3, "warning")
    assert {entry[:3] for entry in found[1:]} == {(str(workspace.top / "lib (x86)" / "bad.h"), 3, "error")}
    assert f"{workspace.root / 'a.frag'}(2): note: included from here\n" in done.stderr
    assert json.loads(done.stdout)["diagnostics"][0]["path"] == "shaders.toml"


def test_an_error_that_stops_the_build_has_the_form_too(workspace):
    workspace.write({"sub/shaders.toml": "\nstrip = 3\n", "a.frag": fragment()})
    done = workspace.cli("build", "sub", "--check", *MSVC)
    assert [entry[:3] for entry in error_list(done.stderr)] == [
        (str(workspace.root / "sub" / "shaders.toml"), 2, "error")
    ]
    done = workspace.cli("build", "--select", "none", *MSVC)
    assert [entry[:3] for entry in error_list(done.stderr)] == [("shader-assets", None, "error")]


def test_the_watch_prints_the_form_and_its_news_is_no_error(workspace):
    workspace.write({"a.frag": fragment(), "on error (x).frag": fragment()})
    with watching(workspace, *MSVC) as until:
        workspace.write({"on error (x).frag": fragment("0.5")})
        assert error_list(until("code only")) == []
        workspace.write({"a.frag": fragment("nope")})
        assert error_list(until("nope"))[0][:3] == (str(workspace.root / "a.frag"), 4, "error")


_WORDS = ["error", "Warning", "ERROR", ":", ": ", " ", "\n", "\r", "\t", "X1", "a.h:1:2", "(3)", "C"]


@pytest.mark.parametrize("level", ["error", "warning", "note"])
@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    text=st.lists(st.sampled_from(_WORDS), max_size=12).map("".join),
    path=st.sampled_from([None, "a.frag", "my error pages/a.frag", "an error"]),
    line=st.sampled_from([None, 7]),
)
def test_a_message_is_one_entry_of_its_own_level_whatever_its_text(level, text, path, line):
    root = Path(os.path.abspath("/game"))
    printed = for_msvc(Diagnostic(text, path, line, level, (("on warning x.h", 2),)), root)
    place = (str(root / path), line) if path else ("shader-assets", None)
    assert [entry[:3] for entry in error_list(printed)] == ([] if level == "note" else [(*place, level)])
