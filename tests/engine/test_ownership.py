from tests.support.projects import compute


def test_outputs_go_with_their_shaders_variants_targets_and_sets(workspace):
    workspace.write({"keep/a.comp": compute(), "gone/deep/b.comp": compute()})
    workspace.configure(
        "targets = ['vulkan1.1', 'vulkan1.3']\nvariants = { V = [0, 1] }\n[sets.one]\n[sets.two]"
    )
    workspace.build_well()
    (workspace.root / "gone/deep/b.comp").unlink()
    workspace.configure("variants = { V = [1] }\nemit = []\n[sets.one]").build_well()
    left = {path.relative_to(workspace.out).as_posix() for path in workspace.out.rglob("[!.]*")}
    stem = "vulkan1.3/one/keep/a.comp.V-1"
    assert left == {"vulkan1.3", "vulkan1.3/one", "vulkan1.3/one/keep", f"{stem}.spv", f"{stem}.json"}


def test_files_that_others_wrote_are_never_removed(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).build_well()
    theirs = {
        "notes.txt": b"mine",
        "vulkan1.3/shaders/b.comp.spv": b"replaced by hand",
        "vulkan1.3/shaders/copy.spv": workspace.module("a.comp"),
        "vulkan1.3/shaders/copy.json": workspace.outputs()["vulkan1.3/shaders/a.comp.json"],
    }
    workspace.write({f"build/{path}": data for path, data in theirs.items()})
    (workspace.root / "b.comp").unlink()
    assert workspace.build_well().removed == ["vulkan1.3/shaders/b.comp.json"]
    (workspace.out / ".shader-assets/.ledger").unlink()
    assert workspace.build_well().removed == []
    assert workspace.outputs().items() >= theirs.items()


def test_a_changed_output_is_restored_and_the_rest_are_not_rewritten(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    good = workspace.outputs()
    workspace.write({"build/vulkan1.3/shaders/a.comp.spv": bytes(len(workspace.module("a.comp")))})
    result = workspace.build_well()
    assert (result.written, result.compiled) == (["vulkan1.3/shaders/a.comp.spv"], [])
    assert workspace.outputs() == good


def test_nothing_is_written_outside_the_output_and_cache_folders(workspace):
    workspace.write({"a.comp": compute(), "own.py": "def run(module):\n    print('hello')\n"})
    workspace.configure("debug = true\nedits = ['own:run']")
    (scratch := workspace.top / "tmp").mkdir()
    before = set(workspace.top.rglob("*")), scratch.stat().st_mtime_ns
    done = workspace.cli("build", env={"TMPDIR": str(scratch)})
    assert (done.returncode, done.stderr) == (0, "a.comp:1: note: own:run: hello\n")
    inside = {path for top in (workspace.out, workspace.cache) for path in [top, *top.rglob("*")]}
    assert (set(workspace.top.rglob("*")) - inside, scratch.stat().st_mtime_ns) == before
