"""Serves the report's pages beside the Dagster UI. A browser follows no link from a web page to a file."""

import contextlib
import random
import sys
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shader_assets.builder import Builder
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.errors import ShaderAssetsError

_QUIET_PORTS = range(20000, 32768)
"""Ports that few programs ask for, and that systems do not hand out to connections."""


class _Server(ThreadingHTTPServer):
    """An HTTP server that refuses a port in use. On Windows, the usual one would share it."""

    allow_reuse_address = sys.platform != "win32"


def _handler(builder: Builder) -> type[BaseHTTPRequestHandler]:
    """Returns the class that answers HTTP requests for a project's report pages."""

    class Pages(BaseHTTPRequestHandler):
        """Answers `/<target>.html` from the output folder, `/` with a way to those, and nothing else."""

        def do_GET(self) -> None:
            """Sends a page, or 404 if there is none, or 503 if the project cannot be read."""
            try:
                project = builder.plan().project
                pages = {f"/{target}.html": target for target in project.targets}
                if self.path == "/" and len(pages) > 1:
                    links = "".join(f'<li><a href="{path}">{target}</a>' for path, target in pages.items())
                    page = f"<!doctype html><title>Reports</title><h1>Reports</h1><ul>{links}</ul>".encode()
                else:
                    target = project.targets[0] if self.path == "/" else pages[self.path]
                    page = (project.out / BOOKKEEPING / "report" / f"{target}.html").read_bytes()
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

    return Pages


@contextlib.contextmanager
def serving(builder: Builder, host: str, ui_port: int, ports_file: Path) -> Iterator[str]:
    """Serves each target's report page over HTTP during a `with` block, and yields the address for links.

    Dagster's history keeps such links, so a project keeps its port, whichever the UI has. `ports_file` lists
    those that it has had: it gets a further one only if all are taken. The pages are served on each that is
    free, and on the port after the UI's.
    """
    with contextlib.ExitStack() as stack:

        def listen(port: int) -> bool:
            """Starts to serve on a port, and returns whether it was free."""
            if port == ui_port:
                return False
            try:
                server = stack.enter_context(_Server((host, port), _handler(builder)))
            except (OSError, OverflowError):
                return False
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            stack.callback(server.shutdown)
            return True

        words = ports_file.read_bytes().split() if ports_file.exists() else []
        ports = [port for port in map(int, filter(bytes.isdigit, words)) if listen(port)]
        if not ports:
            ports = [next(filter(listen, random.sample(_QUIET_PORTS, 100)), ui_port + 1)]
            ports_file.write_bytes(b"\n".join([*words, b"%d\n" % ports[0]]))
        listen(ui_port + 1)
        yield f"http://{host}:{ports[0]}"
