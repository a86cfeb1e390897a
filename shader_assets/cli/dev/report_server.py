"""Serves the report's pages beside the Dagster UI. A browser follows no link from a web page to a file."""

import contextlib
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shader_assets.builder import Builder
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.errors import ShaderAssetsError


@contextlib.contextmanager
def serving(builder: Builder, host: str, port: int) -> Iterator[str]:
    """Serves each target's report page over HTTP during a `with` block, and yields the server's address.

    It takes `port` if that is free, so that the links in earlier runs still work, and otherwise any free one.
    """

    class Pages(BaseHTTPRequestHandler):
        """Answers requests for `/<target>.html` from the output folder, and for nothing else."""

        def do_GET(self) -> None:
            """Sends a report page, or 404 if there is none, or 503 if the project cannot be read."""
            try:
                project = builder.plan().project
                pages = {f"/{target}.html": target for target in project.targets}
                page = (project.out / BOOKKEEPING / "report" / f"{pages[self.path]}.html").read_bytes()
            except (KeyError, FileNotFoundError):
                self.send_error(HTTPStatus.NOT_FOUND, explain="Materialize the asset `report` first")
            except (ShaderAssetsError, OSError) as error:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain=str(error))
            else:
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(page)

        def log_message(self, *_: object) -> None:
            """Keeps requests out of the terminal."""

    try:
        server = ThreadingHTTPServer((host, port), Pages)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((host, 0), Pages)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}"
        finally:
            server.shutdown()
