"""A PostgreSQL server of the tests' own."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.server import free_port


def _program(name):
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert found, "this test needs PostgreSQL's server programs"
    return found


@contextlib.contextmanager
def postgres_url():
    # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(name, *arguments):
            command = [_program(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        port = free_port()
        run("initdb", "--username=shaders", "--auth=trust", "--no-sync", "--encoding=UTF8", "--no-locale")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        run("pg_ctl", "start", "--wait", "--timeout=240", f"--log={folder}/log", f"--options={options}")
        try:
            yield f"postgresql+psycopg2://shaders@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
