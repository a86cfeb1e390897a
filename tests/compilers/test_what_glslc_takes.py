import pytest

from shader_assets.spirv.module import Module
from tests.support.projects import compute
from tests.support.tools import compile_glsl


@pytest.mark.parametrize("head", ['#line 7 "else/where.glsl"\n#define N 4', '#include \\\n  "n.h"'])
@pytest.mark.parametrize("variant", ["", ".V-1"])
def test_directives_that_need_no_extension_line(workspace, head, variant):
    workspace.write({"a.comp": compute("N", head), "n.h": "#define N 4\n"})
    workspace.configure("variants.V = [1]" if variant else "").build_well()
    assert workspace.workgroup(f"a.comp{variant}") == 4


def test_a_version_from_the_settings_also_decides_the_includes(workspace):
    source = '#if __VERSION__ == 450\n#include "n.h"\n#endif\n' + compute("N").removeprefix("#version 450")
    workspace.write({"a.comp": source, "n.h": "#define N __VERSION__\n"})
    workspace.configure("variants.V = [1]\ncompiler_args.glslang = ['--glsl-version', '450']").build_well()
    assert workspace.workgroup("a.comp.V-1") == 450


def test_an_older_version_of_spirv(workspace):
    workspace.write({"a.comp": compute()})
    workspace.configure("compiler_args.glslang = ['--target-env', 'spirv1.3']").build_well()
    assert Module.parse(workspace.module("a.comp")).version == (1, 3)


def test_a_file_of_limits_is_an_input_and_may_name_only_some(workspace):
    workspace.write({"a.comp": compute("gl_MaxDrawBuffers + gl_MaxClipDistances")})
    workspace.configure("variants.V = [1]\ncompiler_args.glslang = ['gpu.conf']")
    assert "`compiler_args` names gpu.conf" in workspace.errors()[0]
    for buffers in (1, 2):
        workspace.write({"gpu.conf": f"\ufeffMaxDrawBuffers {buffers}\r\n"}).build_well()
        assert workspace.workgroup("a.comp.V-1") == buffers + 8


def test_the_optimisers_bound_on_ids(workspace):
    module = Module.parse(compile_glsl(compute(head="int one() { return 1; }", body="one();")))
    module.bound = 0x3FFFFF
    workspace.write({"full.spv": module.to_bytes()})
    settings = "[sets.shaders]\nsources = '*.spv'\noptimize = ['-O', '--compact-ids'{}]"
    assert "ID overflow" in workspace.configure(settings.format("")).errors()[0]
    workspace.configure(settings.format(", '--max-id-bound=5000000'")).build_well()
    assert "write --max-id-bound=N" in workspace.configure(settings.format(", '--max-id-bound'")).errors()[0]


@pytest.mark.parametrize("settings", ["", "debug = true", "compiler_args.glslang = ['--nan-clamp']"])
def test_a_last_include_needs_no_line_end(workspace, settings):
    files = {"a.comp": '#version 450\n#include "outer.h"', "outer.h": '#include "main.h" // the code'}
    workspace.write(files | {"main.h": "layout(local_size_x = 4) in; void main() {}"})
    assert workspace.configure(settings).build_well() and workspace.workgroup("a.comp") == 4
