"""The page of the guide "Build for the web" draws in Chromium, and its GLSL ES draws the same in WebGL 2."""

from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.manual.pages import DOCS, Reader
from tests.support.browser import WEBGPU_CANVAS, chromium_page

# A canvas can be read only until it is shown, so this goes at the end of the page's own script.
READ_CANVAS = """
window.pixelsOf = (canvas) => {
    const copy = new OffscreenCanvas(256, 256).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return [70, 185].map((y) => [...copy.getImageData(170, y, 1, 1).data.slice(0, 3)]);
};
window.drawn = pixelsOf(context.canvas);
</script>"""
WEBGL = """async () => {
    const gl = new OffscreenCanvas(256, 256).getContext("webgl2"), program = gl.createProgram();
    for (const [kind, stage] of [[gl.VERTEX_SHADER, "vert"], [gl.FRAGMENT_SHADER, "frag"]]) {
        const shader = gl.createShader(kind);
        gl.shaderSource(shader, await (await fetch(`build/vulkan1.3/shaders/sprite.${stage}.essl`)).text());
        gl.compileShader(shader);
        gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.uniform1i(gl.getUniformLocation(program, "atlas"), 1);
    gl.activeTexture(gl.TEXTURE1);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    const orange = new Uint8Array([255, 128, 0, 255]);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 1, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, orange);
    gl.uniformBlockBinding(program, gl.getUniformBlockIndex(program, "Push"), 1);
    gl.bindBufferBase(gl.UNIFORM_BUFFER, 1, gl.createBuffer());
    gl.bufferData(gl.UNIFORM_BUFFER, new Float32Array([-0.5, -0.5, 0, 0]), gl.STATIC_DRAW);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array([0, 0, 1, 0, 0, 1]), gl.STATIC_DRAW);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 2, gl.FLOAT, false, 0, 0);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    return pixelsOf(gl.canvas);
}"""


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_the_triangle_is_orange_and_the_way_up_that_vulkan_has_it(tmp_path):
    (reader := Reader(tmp_path)).follow(DOCS / "guides/web.md")
    index = reader.folder / "index.html"
    index.write_text(index.read_text().replace("</script>", READ_CANVAS))
    with served(reader.folder) as address, chromium_page(flags=WEBGPU_CANVAS) as page:
        page.add_init_script("onerror = (message) => { window.drawn = message; }")
        page.goto(address)
        above_and_below = [[255, 128, 0], [0, 0, 0]]
        assert page.wait_for_function("window.drawn", polling=50).json_value() == above_and_below
        assert page.evaluate(WEBGL) == above_and_below
