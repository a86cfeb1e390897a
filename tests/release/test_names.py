"""A program that was written against a release still finds every name, and gets the same answers."""

import pytest

from tests.release import observe
from tests.release.compare import lost

REOPTIMISED = {
    # compute/cull.comp for vulkan1.3: SPIRV-Tools 2026.4 folds an OpCopyLogical of a new struct.
    "859e87e1a4bbded6e42ca5ea029eb91dfadbb01bb786f639d36577aac910c4ec": (
        "5079d79b1e494102a28e89ceeeb9d5608dc746e8f08360bd3cc7caf11e6c526f"
    ),
    # compute/depth_pyramid.comp has nested loops, so it is optimised in stages, which gives other ids.
    "351a5267c87932c12028aace5d9a573bb46a1ed8583f13ed070d074b5adc72d1": (
        "190f1994a0a1a81a4ef68ba6c25737449b322fc8b81e3c8c11b82462b529ca9c"
    ),
    "5c2e7cea1b60a7ce0d32228fc2eb9a4947f0b7bd2d478f845888ac202af71555": (
        "64788a60828e0d259d7f1cbf04dd2773a10f5425e77f220cec3a4448d23ae30e"
    ),
}
"""The hash of each released module that the pinned optimiser makes otherwise, with today's."""


def test_the_comparison_sees_losses_and_allows_gains():
    old = {"a": {"b": 1, "c": [1, {"d": 2}]}}
    assert lost(old, {"a": {"b": 1, "c": [1, {"d": 2, "e": 3}]}, "f": 4}) == []
    assert lost(old, {"a": {"c": [1, {"d": 3}]}}) == ["/a/b is gone", "/a/c/1/d was 2, and is 3"]
    assert lost([1], [1, 2]) == [" was [1], and is [1, 2]"]


@pytest.mark.parametrize("subject", ["commands", "python_names", "package_files"])
def test_commands_flags_and_modules(facts, subject):
    assert lost(facts[subject], getattr(observe, subject)()) == []


@pytest.mark.parametrize("subject", ["choices", "variables"])
def test_settings_and_environment_variables(facts, subject, tmp_path):
    gone = lost(facts[subject], getattr(observe, subject)(tmp_path))
    # That format has become the target d3d12, with an upgrade step.
    assert [text for text in gone if not text.endswith("/dxil is gone")] == []


def test_the_samples_asset_keys_output_paths_and_glsl_modules(facts, stored):
    outputs = {path: REOPTIMISED.get(sha256, sha256) for path, sha256 in facts["sample"]["outputs"].items()}
    assert lost(facts["sample"] | {"outputs": outputs}, observe.sample(stored.top / "sample")) == []


def test_the_asset_keys_of_every_format(facts, stored):
    assert lost(facts["game"], observe.definitions(stored.root)) == []


def test_printed_json_and_the_order_of_csv_columns(release, facts, tmp_path):
    assert lost(facts["printed_json"], observe.printed_json(observe.new_game(release, tmp_path))) == []


def test_a_python_program_and_an_own_pass(release, facts, tmp_path):
    assert observe.python_program(release, tmp_path) == facts["python_program"]


@pytest.mark.parametrize("host", ["cpp_host", "rust_host"])
def test_a_host_compiles_with_todays_code_and_sees_the_same(release, facts, stored, host):
    stored.build_well(out=stored.top / "today" / "build")
    assert getattr(observe, host)(release, stored.top / "today", stored.top) == facts[host]
