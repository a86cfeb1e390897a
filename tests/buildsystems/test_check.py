"""`build --check` on outputs that another machine has committed."""

from tests.support import dxc
from tests.support.projects import compute

KERNEL = "RWBuffer<float> o; [numthreads(1, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { o[i.x] = 1; }"


def test_text_that_git_has_checked_out_with_crlf_is_current(workspace):
    workspace.write({"a.comp": compute()}).configure("emit = ['cpp', 'cpp-layout', 'rust']").build_well()
    texts = {path: data for path, data in workspace.outputs().items() if not path.endswith(".spv")}
    for path, data in texts.items():
        (workspace.out / path).write_bytes(data.replace(b"\n", b"\r\n"))
    assert len(texts) >= 5 and workspace.build_well(check=True).written == []
    stale = workspace.write({"a.comp": compute(2)}).build_well(check=True).written
    assert "vulkan1.3/shaders/a.comp.json" in stale


def test_it_says_when_another_compiler_made_a_module(workspace):
    workspace.write({"a.hlsl": KERNEL, "b.comp": compute()}).configure("hlsl.compiler = 'slang'").build_well()
    module = workspace.module("a.hlsl.main")
    by_dxc = module[:8] + (14 << 16).to_bytes(4, "little") + module[12:]
    (workspace.out / "vulkan1.3/shaders/a.hlsl.main.spv").write_bytes(by_dxc)
    (workspace.out / "vulkan1.3/shaders/b.comp.spv").write_bytes(b"no module")
    done = workspace.cli("build", "--check")
    assert (done.returncode, done.stdout.count(".spv is not current")) == (1, 2)
    assert done.stderr == (
        "shader-assets: note: DXC compiled vulkan1.3/shaders/a.hlsl.main.spv, and this machine would use "
        "Slang; set `hlsl.compiler` in shaders.toml, so that all machines use the same\n"
    )


def test_it_says_that_another_dxc_may_have_made_the_dxil(workspace):
    settings = f"targets = ['vulkan1.3', 'd3d12']\nhlsl.compiler = 'slang'\ntools.dxc = '{dxc.program()}'"
    workspace.write({"a.hlsl": KERNEL}).configure(settings).build_well()
    (file,) = workspace.out.rglob("*.dxil")
    file.write_bytes(file.read_bytes() + b"by another build")
    done = workspace.cli("build", "--check")
    assert done.returncode == 1
    assert f"another build of DXC compiled {file.relative_to(workspace.out)}" in done.stderr
