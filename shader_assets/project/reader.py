"""How loading a project reads its files. It remembers why, and so knows which changes matter to it."""

from pathlib import Path

from shader_assets.engine.files import Files
from shader_assets.project import discovery
from shader_assets.project.globs import Glob
from shader_assets.project.model import CONFIG, Settings, Shader
from shader_assets.project.walk import MARKS_OF_OTHER_TOOLS
from shader_assets.recorder import FILE

_Question = tuple[Settings, bool]


class ProjectReader:
    """`config` stands in for the text of shaders.toml."""

    def __init__(self, files: Files, config: bytes | None = None) -> None:
        self.root, self.recorder = Path(files.root), files.recorder
        self.globs: list[Glob] = []
        """All that can make a source of a file with any extension."""
        self._files, self._config = files, config
        self._settings_files: set[str] = set()
        self._answers: dict[str, list[tuple[_Question, Shader | None]]] = {}
        self._not_files: set[str] = set()

    def read_settings(self, path: str) -> bytes | None:
        self._settings_files.add(path)
        return self._config if path == CONFIG and self._config is not None else self._files.read(path)

    def classify(self, path: str, settings: Settings, singled_out: bool) -> Shader | None:
        found = discovery.classify(path, settings, self._files.read, singled_out=singled_out)
        self._answers.setdefault(path, []).append(((settings, singled_out), found))
        if not found and self._files.digest(path) is None:
            self._not_files.add(path)
        return found

    def not_files(self) -> list[str]:
        """What is named like a source, and cannot be one."""
        return sorted(self._not_files)

    def is_changed_by_file(self, path: str) -> bool:
        """Whether the project would now load otherwise, for what this file holds."""
        if path not in self._answers or path in self._settings_files:
            return path in self._settings_files
        return (path in self._not_files) != (self._files.digest(path) is None) or any(
            discovery.classify(path, settings, self._files.read, singled_out=singled_out) != earlier
            for (settings, singled_out), earlier in self._answers[path]
        )

    def is_changed_by_entry(self, name: str, kind: str) -> bool:
        """Whether it may load otherwise now that a folder has gained or lost this. Editors leave backups."""
        extension = discovery.extension(name)
        return (
            kind != FILE
            or extension in discovery.SOURCE_EXTENSIONS
            or name in MARKS_OF_OTHER_TOOLS
            or any(glob.spells_out(extension) for glob in self.globs)
        )
