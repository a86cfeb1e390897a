"""`build --watch` in this process, one save at a time."""

from shader_assets.builder import Builder
from shader_assets.layout.identity import LAYOUT_ID
from shader_assets.rebuilder import Rebuilder
from shader_assets.watch.lines import describe
from shader_assets.watch.running_host import RunningHost


def layout_id(file):
    return LAYOUT_ID.search(file.read_bytes())[0].decode()


class Watch:
    """A watch that has made its first build. `program` is `--host`. It may borrow a builder's workers."""

    def __init__(self, workspace, program=None, select=(), builder=None):
        self._workspace = workspace
        self._builder = builder or Builder(workspace.root, cache=workspace.cache, jobs=1)
        self._rebuilder = Rebuilder(self._builder, select)
        self._host = RunningHost(self._rebuilder.plan({}), program)
        self.save({})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._builder.__exit__()

    def save(self, files):
        """Writes files and builds, and returns the lines that the watch prints."""
        self._workspace.write(files)
        self._rebuilder.plan(self._rebuilder.files.recorder.changes())
        self.result = self._rebuilder.build()
        self.changes, behind = self._host.judge(self._rebuilder.published), list(self._host.behind.values())
        self.behind = {change.module: change.change for change in behind}
        self.lines = list(describe(self.changes, behind, [], self._host.modules))
        return self.lines
