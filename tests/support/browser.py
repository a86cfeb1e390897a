"""Headless Chromium that talks only to loopback."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Not a route of Playwright's, which turns off the cache: each page would load Dagster's scripts again.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_WEBGPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"]
WEBGPU_CANVAS = [*_WEBGPU, "--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-angle=swiftshader"]
"""With only `_WEBGPU`, a canvas stays blank."""
PATIENCE_MS = 120_000


@contextlib.contextmanager
def chromium_page(width=1500, height=900, flags=("--disable-gpu",)):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "the browser tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[*_FLAGS, *flags], timeout=PATIENCE_MS
        )
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(PATIENCE_MS)
            yield page
        finally:
            browser.close()


@contextlib.contextmanager
def webgpu_page(folder):
    """Yields an empty page with a GPUDevice in `device`.

    It is a file in `folder`, as WebGPU needs a secure one.
    """
    (folder / "page.html").write_text("")
    with chromium_page(flags=_WEBGPU) as page:
        page.goto((folder / "page.html").as_uri())
        page.evaluate("""async () => {
            const adapter = await navigator.gpu.requestAdapter();
            window.device = await adapter.requestDevice({requiredFeatures: ["subgroups"]});
        }""")
        yield page


def wgsl_errors(page, text):
    """Returns the errors that the browser's compiler finds in WGSL. `page` is from `webgpu_page`."""
    return page.evaluate(
        """async code => {
            const info = await device.createShaderModule({code}).getCompilationInfo();
            return info.messages.filter(m => m.type == "error").map(m => `line ${m.lineNum}: ${m.message}`);
        }""",
        text,
    )
