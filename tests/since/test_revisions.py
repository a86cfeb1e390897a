"""Which commit is meant, and which files the revision's build sees."""

import hashlib
import shutil
import sys

import pytest

from shader_assets.toolchain import install
from tests.support.projects import compute

SIZED = compute("N", '#include "n.h"')


def size(number):
    return f"#define N {number}\n"


def sizes(found):
    """Each shader's workgroup size at the revision and now, where they differ."""
    assert found["failed"] == found["not_comparable"] == []
    return {
        each["module"]["source"]: tuple(int(part.split(",")[0]) for part in each["details"][0].split("(")[1:])
        for each in found["layouts"]
    }


def notes(found):
    return [each["names"] for each in found["notes"]]


def refusal(done):
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr


def test_includes_wherever_they_are(checkout):
    top, outside = checkout.repository, checkout.top / "sdk"
    folders = {
        "near": "../common",
        "absolute": top / "far",
        "sdk": outside,
        "up": "../../sdk",
        "linked": "link",
    }
    rules = "".join(f'[[rules]]\nmatch = "{name}.comp"\ninclude = "{to}"\n' for name, to in folders.items())
    checkout.write({f"{name}.comp": SIZED for name in folders} | {"shaders.toml": rules})
    checkout.write({"full.comp": compute("N", f'#include "{top}/far/n.h"'), "../../sdk/n.h": size(9)})
    checkout.write({"../common/n.h": '#include "deep/m.h"\n', "../common/deep/m.h": size(2)})
    checkout.write({"../far/n.h": size(3), "../one/n.h": size(4), "../two/n.h": size(5)})
    checkout.write({"../one/b.comp": SIZED, "../two/b.comp": SIZED, "shadowed.comp": SIZED})
    checkout.configure(f'include = "../one"\n{rules}')
    (checkout.root / "link").symlink_to("../one")
    (checkout.root / "loop").symlink_to("loop")
    checkout.commit()
    shutil.rmtree(top / "common/deep")
    (checkout.root / "link").unlink()
    (checkout.root / "link").symlink_to(top / "two")
    checkout.write({"../common/n.h": size(12), "../far/n.h": size(13)})
    expected = {"near.comp": (2, 12), "absolute.comp": (3, 13), "full.comp": (3, 13)}
    assert sizes(checkout.found(status=1)) == expected | {"linked.comp": (4, 5), "link/b.comp": (4, 5)}
    (checkout.top / "alias").symlink_to(checkout.root)
    checkout.write({"n.h": size(7)})  # It is untracked, so the revision lacks it.
    found = checkout.found("--select=shadowed.comp", project=checkout.top / "alias", status=1)
    assert sizes(found) == {"shadowed.comp": (4, 7)}


def test_entry_points_and_imports_are_the_revisions(checkout):
    entry = '[shader("compute")] [numthreads(N, 1, 1)] void NAME() {}\n'
    checkout.commit({"a.slang": f'#include "n.h"\n{entry}', "n.h": size(2) + "#define NAME first\n"})
    checkout.write({"n.h": size(2) + "#define NAME second\n"})
    found = checkout.found(status=1)
    assert [each["label"] for each in found["removed"] + found["added"]] == ["first", "second"]


def test_debug_information_and_attributes_make_no_difference(checkout):
    attributes = "*.h export-ignore ident eol=crlf\n*.comp export-subst eol=crlf\n"
    checkout.write({"../.gitattributes": attributes, "shaders.toml": 'debug = true\ninclude = "../lib"'})
    checkout.commit({"a.comp": SIZED + "// $Format:%H$\n", "../lib/n.h": size(2) + "// $Id$\n"})
    for name in ("shaders/a.comp", "lib/n.h"):
        (checkout.repository / name).unlink()
    checkout.git("checkout", ".")
    assert b" $\r\n" in (checkout.repository / "lib/n.h").read_bytes()
    assert checkout.diff().stdout.endswith(": 0 of 1 module changed\nnone: no module changed\n")


def gaps(found):
    assert found["change"] == "unknown"
    return [each["place"]["source"] for each in found["not_comparable"]]


def test_ignored_files_must_come_from_somewhere(checkout):
    made = {"n.h": '#include "made/m.gen.h"\n', "made/m.gen.h": size(2), "made/b.gen.comp": compute()}
    checkout.write(made | {"../.gitignore": "*.gen.*\n/shaders/n.h\n", "unused.gen.glsl": "// Nothing.\n"})
    checkout.commit({"a.comp": SIZED})
    checkout.git("worktree", "add", "--detach", str(base := checkout.top / "base"))
    checkout.write({f"{base}/shaders/{path}": text for path, text in made.items()})
    checkout.write({"made/m.gen.h": size(4), f"{base}/shaders/gone.gen.comp": compute()})
    assert gaps(checkout.found(status=1)) == ["made/b.gen.comp", "made/m.gen.h", "n.h"]
    found = checkout.found("--ignored-from", base, status=1)
    assert (sizes(found), found["removed"][0]["source"]) == ({"a.comp": (2, 4)}, "gone.gen.comp")
    assert checkout.found("--ignored-from", checkout.root)["change"] == "none"
    assert "--ignored-from needs a git repository" in refusal(checkout.diff("--ignored-from", checkout.cache))


def test_an_ignored_header_that_is_no_longer_made(checkout):
    checkout.commit({"../.gitignore": "made/\n", "a.comp": compute("N", '#include "made/n.h"')})
    found = checkout.write({"a.comp": compute(2)}).found(status=1)
    assert (gaps(found), found["added"]) == (["made/n.h", "a.comp"], [])
    checkout.write({"../.gitignore": "", "a.comp": compute("N", '#include "made/n.h"'), "made/n.h": size(2)})
    assert gaps(checkout.found(status=1)) == ["made/n.h", "a.comp"]


def test_another_tool_at_the_revision(checkout):
    script = f'#!/bin/sh\nexec {install.prefix()}/bin/glslang "$@"\n'
    (checkout.write({"cc": script, "shaders.toml": 'tools.glslang = "./cc"'}).root / "cc").chmod(0o755)
    checkout.commit({"a.comp": compute()})
    assert checkout.found()["change"] == "none"
    assert gaps(checkout.write({"cc": script + "# Another\n"}).found(status=1)) == ["cc"]


@pytest.mark.parametrize("settings", [{}, {"shaders.toml": "[sets.forward]"}])
def test_a_moved_project_is_followed(checkout, settings):
    checkout.commit(settings | {"deep/a.comp": SIZED, "deep/n.h": size(2)})
    checkout.root = checkout.root.rename(checkout.repository / "gpu")
    assert gaps(checkout.found(status=1)) == ["gpu"]  # Git follows nothing to an untracked file.
    checkout.git("add", "-A")
    assert checkout.found()["change"] == "none"
    found = checkout.write({"deep/n.h": size(3)}).found(status=1)
    assert (sizes(found), notes(found)) == ({"deep/a.comp": (2, 3)}, [["shaders"]])


def test_a_renamed_shader_is_followed(checkout):
    checkout.commit({"a.comp": SIZED, "n.h": size(2), "shaders.toml": "variants = { V = [0, 1] }"})
    checkout.git("mv", "shaders/a.comp", "shaders/b.comp")
    found = checkout.write({"n.h": size(3)}).found(status=1)
    assert (found["added"], found["removed"], found["compared"]) == ([], [], 2)
    assert [(each["old"]["source"], each["new"]["source"]) for each in found["renamed"]] == [
        ("a.comp", "b.comp")
    ]
    assert (
        "\n  breaking: b.comp (2 modules)\n    main changed workgroup size from (2, 1, 1) to (3, 1, 1)"
        "\n    was renamed from a.comp\n"
    ) in checkout.diff().stdout


def test_what_a_sparse_checkout_leaves_out_is_not_removed(checkout):
    checkout.commit({"here/a.comp": compute(), "away/b.comp": compute()})
    checkout.git("sparse-checkout", "set", "--cone", "shaders/here")
    found = checkout.found(status=1)
    assert (gaps(found), found["removed"]) == (["away/b.comp"], [])
    assert checkout.found("--select=here/**")["change"] == "none"


def test_submodules(checkout):
    library = checkout.top / "library"
    checkout.write({"../../library/n.h": size(2), "../../library/b.comp": SIZED})
    for words in (["init"], ["add", "."], ["commit", "-m", "One"]):
        checkout.git(*words, cwd=library)
    checkout.git("submodule", "add", str(library), "shaders/lib")
    checkout.commit({"a.comp": SIZED, "shaders.toml": 'include = "lib"'})
    checkout.write({"lib/n.h": size(3)})
    assert sizes(checkout.found(status=1)) == {"a.comp": (2, 3), "lib/b.comp": (2, 3)}

    checkout.git("update-index", "--cacheinfo", f"160000,{'1' * 40},shaders/lib")
    checkout.git("commit", "-m", "A commit that the submodule lacks")
    found = checkout.found(status=1)
    assert (gaps(found), found["added"]) == (["lib", "a.comp", "lib/b.comp"], [])
    assert "commit of the submodule shaders/lib is not at hand" in found["not_comparable"][0]["error"]

    checkout.git("submodule", "deinit", "--force", "--all")
    checkout.git("add", "shaders/a.comp", cwd=checkout.write({"a.comp": compute()}).repository)
    checkout.git("commit", "-m", "Needs no submodule")
    assert checkout.found()["change"] == "none"
    checkout.git("update-index", "--cacheinfo", f"160000,{'2' * 40},shaders/lib")
    assert gaps(checkout.found(status=1)) == ["lib"]


def test_large_file_pointers(checkout):
    digest = hashlib.sha256(size(2).encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 12\n"
    checkout.commit({"a.comp": SIZED, "n.h": pointer})
    assert checkout.write({"n.h": size(2)}).found()["change"] == "none"
    found = checkout.write({"n.h": size(3)}).found(status=1)
    assert gaps(found) == ["n.h", "a.comp"] and "LFS has not fetched" in found["not_comparable"][0]["error"]
    checkout.write({f"../.git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}": size(2)})
    assert sizes(checkout.found(status=1)) == {"a.comp": (2, 3)}


def test_reads_only_what_the_build_does(checkout):
    checkout.commit({"a.comp": compute(), "textures/big.png": "1", "../music/big.ogg": "2"})
    for name in ("shaders/textures/big.png", "music/big.ogg", "music"):
        stored = checkout.git("rev-parse", f"HEAD:{name}")
        (checkout.repository / ".git/objects" / stored[:2] / stored[2:]).rename(checkout.top / stored)
    assert checkout.found()["change"] == "none"


def test_the_merge_base(checkout, monkeypatch):
    base = checkout.commit({"a.comp": compute(2)})
    checkout.commit({"later.comp": compute()})
    checkout.git("checkout", "-b", "work", base)
    checkout.commit({"a.comp": compute(3)})
    found = checkout.found(since="main", status=1)
    assert (found["removed"][0]["source"], notes(found)) == ("later.comp", [["--since main..."]])
    monkeypatch.setenv("GIT_DIR", ".git")  # As in a hook.
    found = checkout.found(since="main...", status=1)
    assert (found["commit"], sizes(found), found["removed"], notes(found)) == (
        base,
        {"a.comp": (2, 3)},
        [],
        [],
    )


def test_a_revision_without_the_project_or_its_settings(checkout):
    empty, bare = checkout.commit(), checkout.commit({"a.comp": compute()})
    wrong = checkout.commit({"shaders.toml": "colour = 1"})
    checkout.configure("")
    found = checkout.found(since=empty)
    assert (found["change"], found["added"][0]["source"]) == ("compatible", "a.comp")
    assert "lacks the project's folder" in found["notes"][0]["text"]
    assert "has no shaders.toml" in checkout.found(since=bare)["notes"][0]["text"]
    message = refusal(checkout.diff(since=wrong))
    assert f"does not load at {wrong}:\nshaders.toml:1: error: colour: no such setting" in message
    (checkout.root / "a.comp").unlink()
    assert "there are no shaders in" in refusal(checkout.diff(since=empty))


@pytest.mark.parametrize(
    "name", ["other", "--output=x", "-", "", "^HEAD", "HEAD:shaders", "HEAD..HEAD", "x..."]
)
def test_an_unknown_revision(checkout, name):
    checkout.commit({"a.comp": compute()})
    assert f"git knows no commit '{name.removesuffix('...')}'" in refusal(checkout.diff(since=name))


def test_a_shallow_clone_no_repository_and_no_git(checkout, monkeypatch):
    checkout.commit({"a.comp": compute()})
    checkout.commit()
    checkout.git("clone", "--depth=1", checkout.repository.as_uri(), str(clone := checkout.top / "clone"))
    assert "this clone is shallow" in refusal(checkout.diff(since="HEAD~", project=clone))
    shutil.rmtree(clone / ".git")
    assert "--since needs a git repository" in refusal(checkout.diff(project=clone))
    monkeypatch.setenv("PATH", "")
    done = checkout.diff()
    assert (done.exit_code, done.stderr) == (
        1,
        "shader-assets: error: --since needs git, and there is none on PATH\n",
    )


def test_a_repository_inside_pythons_prefix_has_ignored_files_too(checkout, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(checkout.top))  # As with /usr and /usr/src/app.
    checkout.commit({"../.gitignore": "n.h\n", "a.comp": SIZED, "n.h": size(2)})
    assert gaps(checkout.found(status=1)) == ["n.h"]


def test_one_shader_from_elsewhere_is_no_move_of_the_project(checkout):
    checkout.commit({"a.comp": SIZED, "n.h": size(2), "../misc/b.comp": compute()})
    checkout.git("mv", "misc/b.comp", "shaders")
    found = checkout.write({"n.h": size(3), "shaders.toml": ""}).found(status=1)
    assert sizes(found) == {"a.comp": (2, 3)}


def test_a_project_that_moved_up_is_followed(checkout):
    checkout.commit({"src/a.comp": SIZED, "src/lib/n.h": size(2), "src/shaders.toml": "include = 'lib'"})
    checkout.git("mv", "shaders/src/a.comp", "shaders/src/lib", "shaders/src/shaders.toml", "shaders")
    assert sizes(checkout.write({"lib/n.h": size(3)}).found(status=1)) == {"a.comp": (2, 3)}
