"""Outputs that nothing makes any more go away, however they came to be there."""

import shutil

from tests.support.projects import compute

EVERYTHING = """
[sets.old]
emit = ["cpp", "cpp-layout", "rust", "msl"]
cpp_files = 2
pipelines = { one = ["a.comp"] }
"""


def test_a_target_that_was_tried_by_name_and_then_listed_is_an_ordinary_one(workspace):
    workspace.write({"a.comp": compute(1), "b.comp": compute(2)}).build_well(targets=["vulkan1.1"])
    (workspace.root / "a.comp").unlink()
    workspace.configure('targets = ["vulkan1.1"]').build_well()
    assert workspace.outputs() == workspace.clean_outputs()
    workspace.configure('targets = ["vulkan1.2"]').build_well()
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_fresh_clone_knows_its_committed_host_code_and_translations(workspace):
    workspace.write({"a.comp": compute(1), "b.comp": compute(2)}).configure(EVERYTHING).build_well()
    shutil.rmtree(workspace.out / ".shader-assets")
    current = workspace.build_well(check=True)
    assert current.written + current.removed == []

    theirs = {
        "vulkan1.3/old_9_spirv.cpp": b"// ours\n",
        "vulkan1.3/old_copy.rs": workspace.outputs()["vulkan1.3/old.rs"],
    }
    workspace.write({f"build/{path}": data for path, data in theirs.items()}).configure("[sets.new]")
    assert "vulkan1.3/old_layout.h" in workspace.build_well(check=True).removed
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs() | theirs
