import pytest

from shader_assets.errors import ShaderAssetsError
from shader_assets.layout import manifest
from shader_assets.layout.api import reflect
from tests.layout.shaders import spirv_of

SPIRV = spirv_of(
    """
    layout(set=1, binding=2) uniform Scene { layout(row_major) mat4 view; float steps[3]; } scenes[2];
    layout(location=3) flat out int layer;
    void main() { gl_Position = scenes[0].view[0]; }
    """,
    "vert",
)


def test_bytes_and_paths_give_the_manifests_fields(tmp_path):
    path = tmp_path / "a.spv"
    path.write_bytes(SPIRV)
    found = reflect(SPIRV)
    assert found == reflect(path) == reflect(str(path))
    assert (found.descriptors[0].name, found.entry_points[0].stage, found.source) == (
        "scenes",
        "vertex",
        None,
    )
    assert manifest.decode(manifest.encode(found.manifest), "a.json").layout == found.layout


def test_decorations_of_variables_types_and_members():
    found = reflect(SPIRV)
    assert found.decorations("scenes") == {"DescriptorSet": (1,), "Binding": (2,)}
    assert found.decorations("layer") == {"Flat": (), "Location": (3,)}
    assert found.decorations("Scene") == {"Block": ()}
    assert found.decorations("scenes", "view") == {"RowMajor": (), "Offset": (0,), "MatrixStride": (16,)}
    assert found.decorations("gl_PerVertex", 0) == {"BuiltIn": ("Position",)}
    for missing in (["nobody"], ["scenes", "nothing"], ["layer", 0]):
        with pytest.raises(KeyError):
            found.decorations(*missing)


def test_types_lead_from_a_variable_to_its_scalars():
    found = reflect(SPIRV)
    variable = next(v for v in found.variables if v.name == "scenes")
    array = found.types[variable.type_id]
    scene = found.types[array.operands[0]]
    steps = found.types[scene.members[1].type_id]
    assert (variable.storage_class, array.text) == ("Uniform", "struct[2]")
    assert (scene.kind, scene.name) == ("Struct", "Scene")
    assert (steps.text, found.decorations(steps.id)) == ("float32[3]", {"ArrayStride": (16,)})


def test_errors_name_the_file(tmp_path):
    (tmp_path / "cut.spv").write_bytes(SPIRV[:50])
    for name in ("cut.spv", "missing.spv"):
        with pytest.raises(ShaderAssetsError, match=name):
            reflect(tmp_path / name)
