"""Slang's `glsl` module, which only the files that want it load."""

from shader_assets.compilers.slang import api as slang_api
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Unit

IMPORTER = 'import glsl;\n[shader("fragment")] vec4 main() : SV_Target { return vec4(fract(1.5)); }'
PLAIN = '[shader("fragment")] float4 main() : SV_Target { return 1; }'


def test_the_module_is_there_for_imports_at_any_depth_and_for_a_version_line(workspace):
    workspace.write(
        {
            "a.slang": IMPORTER,
            "b.slang": "import helper;\n" + PLAIN.replace("1;", "half_of(3);"),
            "helper.slang": "import glsl;\npublic float half_of(float x) { return fract(x / 2); }",
            "c.comp.slang": "#version 450\nlayout(local_size_x = 4) in;\nvoid main() {}",
            "d.slang": IMPORTER.removeprefix("import glsl;\n"),
        }
    )
    assert workspace.build().failed == ["d.slang"]
    assert workspace.workgroup("c.comp.slang.main") == 4


def compiled(text, **fields):
    unit = Unit("a.slang", "fragment", "vulkan1.3", entry="main", language="slang", **fields)
    return slang.compile_unit(unit, b"", {"a.slang": text.encode()}.get)


def test_slangs_own_reflection_works_with_it():
    assert b'"main"' in compiled(IMPORTER, reflection=True).reflection


def test_other_files_do_not_load_it(monkeypatch):
    monkeypatch.setattr(slang_api, "_glsl_session", None)
    assert compiled(PLAIN).spirv
