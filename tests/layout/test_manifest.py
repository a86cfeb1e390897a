import json
from importlib import resources
from pathlib import Path

import jsonschema
import pytest

from shader_assets.errors import ShaderError
from shader_assets.layout import manifest
from shader_assets.layout.fingerprint import fingerprint
from tests.layout.shaders import case
from tests.support.tools import CASES

SCHEMA = resources.files("shader_assets.spirv").joinpath("manifest.schema.json").read_bytes()
# Never regenerate this file: it stands for the manifests that users already have.
VERSION_1 = (Path(__file__).parent / "data" / "version-1.json").read_bytes()
SHADERS = [
    path
    for pattern in ("aliased*/*.comp", "buffer*/*.comp", "push*/*.frag", "runtime*/*.comp", "s[pt]*/*.[cfv]*")
    for path in sorted(CASES.glob(pattern))
]


def test_the_schema_file_is_current():
    assert json.loads(SCHEMA) == json.loads(manifest.schema()), "write manifest.schema() to the file"


@pytest.mark.parametrize("path", SHADERS, ids=lambda path: path.name)
def test_real_manifests_fit_the_schema_and_read_back(path):
    layout = case(path)
    made = manifest.make(layout, sha256="0" * 64, source=path.name, variant={"FOG": "1"})
    data = manifest.encode(made)
    jsonschema.Draft202012Validator(json.loads(SCHEMA)).validate(json.loads(data))
    assert manifest.decode(data, "a.json") == made
    assert made.layout == layout


def test_the_schema_refuses_a_wrong_value():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(VERSION_1) | {"descriptors": [{"name": 1}]}, json.loads(SCHEMA))


def test_public_keys_are_there_even_when_empty():
    found = json.loads(manifest.encode(manifest.make(case("runtime-arrays/sim.comp"), sha256="")))
    assert [found[key] for key in ("source", "target", "variant")] == [None] * 3
    assert [found[key] for key in ("extensions", "push_constants", "spec_constants", "exports")] == [[]] * 4
    (entry,) = found["entry_points"]
    assert (entry["inputs"], entry["outputs"], entry["push_constant_range"]) == ([], [], None)
    assert (found["descriptors"][2]["count"], found["descriptors"][2]["used"]) == (None, True)


@pytest.mark.parametrize(
    "data", [VERSION_1, b"\xef\xbb\xbf" + VERSION_1.replace(b"\n", b"\r\n")], ids=["lf", "bom"]
)
def test_version_1_opens_and_keeps_its_fingerprint(data):
    old = manifest.decode(data, "old.json")
    assert (old.source, old.descriptors[1].members[1].type) == ("taps.comp", "float32[11]")
    assert (
        old.layout_fingerprint
        == fingerprint(old.layout)
        == fingerprint(case("spec-constant-array/taps.comp"))
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (VERSION_1.replace(b'"version": 1', b'"version": 2'), "has version 2.*upgrade"),
        (VERSION_1.replace(b'"set": 0', b'"set": "0"'), r"descriptors\[0\]\.set"),
        (VERSION_1[:200], "truncated"),
        (b"[1]", "not a manifest"),
        (b'{"format": "other"}', "not a manifest"),
        (b"\xff\xfe{", "cannot read the manifest"),
        (b"[" * 100_000, "nests too deeply"),
    ],
    ids=["newer", "wrong type", "cut off", "list", "other format", "not UTF-8", "deep"],
)
def test_a_bad_manifest_gets_a_clear_error(data, message):
    with pytest.raises(ShaderError, match=rf"bad\.json.*{message}"):
        manifest.decode(data, "bad.json")
