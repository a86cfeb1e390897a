import pytest

from shader_assets import limits
from shader_assets.builder import Builder
from shader_assets.rebuilder import Rebuilder
from shader_assets.toolchain import install
from tests.support.projects import compute

LUMA = "// Brightness.\n#pragma once // Once.\nfloat luma() { return __LINE__; }"
TWICE = '#include "lib/luma.h"\n#include "fx/tone.h"\n#include "linked/luma.h"\n#include "copy.h"'


def twice(workspace):
    windows = b"\xef\xbb\xbf" + LUMA.replace("\n", "\r\n").encode()
    workspace.write({"lib/luma.h": windows, "fx/tone.h": '#include "../lib/luma.h"\n'})
    (workspace.root / "linked").symlink_to("lib")
    (workspace.root / "copy.h").symlink_to("lib/luma.h")
    return workspace.write({"a.comp": compute(1, TWICE, "luma();")})


@pytest.mark.parametrize("settings", ["", "variants.V = [1]", "tools.glslang = '{glslang}'"])
def test_a_header_is_read_once_by_any_path(workspace, settings):
    twice(workspace).write({"b.comp": compute(1, '#include "plain.h"', "luma();")})
    workspace.write({"plain.h": LUMA.replace("#pragma once", "")})
    result = workspace.configure(settings.format(glslang=install.program("glslang"))).build_well()
    assert result.diagnostics == []
    variant = ".V-1" if "V" in settings else ""
    assert workspace.module(f"a.comp{variant}") == workspace.module(f"b.comp{variant}")


@pytest.mark.parametrize("pragma", ["#pragma /* once */ once", "# /* pragma */ pragma once"])
def test_a_comment_in_the_pragma_may_repeat_its_words(workspace, pragma):
    head = '#include "luma.h"\n#include "luma.h"'
    files = {"luma.h": f"{pragma}\nfloat luma() {{ return 1; }}", "a.comp": compute(1, head, "luma();")}
    assert workspace.write(files).build_well().diagnostics == []


def test_debug_information_is_the_programs_also_from_an_absolute_folder(workspace):
    (workspace.top / "far").mkdir()
    (workspace.top / "far/far.h").write_bytes(b"\xef\xbb\xbf#pragma once\r\nvoid far() {}\r\n")
    head = f'#include <far.h>\n#include "{workspace.top}/far/far.h"'
    twice(workspace).write({"b.comp": compute(1, head, "far();")})
    settings = f"debug = true\ninclude = '{workspace.top}/far'"
    workspace.configure(settings).build_well()
    by_library = workspace.outputs()
    workspace.configure(f"{settings}\ntools.glslang = '{install.program('glslang')}'").build_well()
    assert workspace.outputs() == by_library


def test_a_library(workspace):
    twice(workspace).write({"a.comp": f"#version 450\n{TWICE}\n"}).configure("library = true").build_well()
    assert len(workspace.manifest("a.comp")["exports"]) == 1


@pytest.mark.parametrize("settings", ["", "debug = true"])
def test_lines_keep_their_numbers_and_a_cycle_ends(workspace, settings):
    headers = {"a.h": '#pragma once\n#include "b.h"\nint bad = unknown;\n', "b.h": '#include "a.h"\n'}
    workspace.write(headers | {"a.comp": compute(1, '#include "a.h"')}).configure(settings)
    assert workspace.errors()[0].startswith("a.h:3: error: 'unknown'")


def test_a_pragma_that_is_not_reached_does_nothing(workspace):
    header = "/*\n#pragma once\n*/\n#ifdef __cplusplus\n#pragma once\n#endif\n+ 1\n"
    workspace.write({"one.h": header, "a.comp": compute('0\n#include "one.h"\n#include "one.h"\n')})
    workspace.build_well()
    assert workspace.workgroup("a.comp") == 2


def test_equal_headers_that_include_different_files_are_two(workspace):
    for folder in "xy":
        workspace.write(
            {f"{folder}/all.h": '#pragma once\n#include "n.h"\n', f"{folder}/n.h": f"+ 1 // {folder}"}
        )
    workspace.write({"a.comp": compute('0\n#include "x/all.h"\n#include "y/all.h"\n')}).build_well()
    assert workspace.workgroup("a.comp") == 2


def test_a_copy_is_another_header_and_a_link_is_not(workspace):
    sums = '0\n#include "one.h"\n#include "other.h"\n'
    slang = f'[shader("compute")] [numthreads({sums}, 1, 1)] void run() {{}}'
    workspace.write({"one.h": "#pragma once\n+ 1\n", "a.comp": compute(sums), "b.slang": slang})
    one, other = workspace.root / "one.h", workspace.root / "other.h"
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        watch = Rebuilder(builder)
        for is_link in (False, True, False):
            other.unlink(missing_ok=True)
            other.symlink_to(one) if is_link else other.write_bytes(one.read_bytes())
            watch.plan(watch.files.recorder.changes())
            assert watch.build().ok
            assert {workspace.workgroup(name) for name in ("a.comp", "b.slang.run")} == {2 - is_link}


def test_a_header_counts_once_toward_the_limit(workspace):
    header = "#pragma once\n//" + " " * (limits.INCLUDED_BYTES // 100)
    workspace.write({"big.h": header, "a.comp": compute(1, '#include "big.h"\n' * 101)}).build_well()
