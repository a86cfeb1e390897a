"""Writes a project's include folders and macros into `.vscode/settings.json`, for VS Code's extensions.

The file also records which entries were written for which project. Only those are ever changed or removed.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.base import paths, suggestions
from shader_assets.builder import Plan
from shader_assets.editors.compiles import Compiles, all_compiles, left_out_hint, variant_words
from shader_assets.editors.consensus import consensus
from shader_assets.editors.jsonc import Container, Document, Item
from shader_assets.engine.files import replace_files
from shader_assets.errors import ConfigError, Diagnostic, ShaderAssetsError

SETTINGS = ".vscode/settings.json"
_RECORD = "shader-assets.written"
_WORKSPACE = "${workspaceFolder}"


class _Extension(Struct, frozen=True):
    """An extension of VS Code: the languages that it checks, and the keys of its settings."""

    languages: tuple[str, ...]
    include: str
    defines: str
    path_start: str
    """What goes before a path that starts at the workspace's folder."""
    defines_brackets: str
    """`[]` for a list of `NAME=value`, and `{}` for an object."""


_EXTENSIONS = (
    # Slang's server runs in the workspace's folder, and expands no variable in these paths.
    _Extension(("slang", "hlsl"), "slang.additionalSearchPaths", "slang.predefinedMacros", "", "[]"),
    # This one's server runs in the extension's own folder.
    _Extension(
        ("glsl", "hlsl"), "shader-validator.includes", "shader-validator.defines", f"{_WORKSPACE}/", "{}"
    ),
)


def workspace_of(root: Path) -> Path:
    """Returns the folder that the user probably opens in VS Code, for the project in `root`.

    It is the nearest that has `.vscode` or `.git`, or else the current folder if the project is inside it.
    The home folder does not count, since VS Code keeps its extensions in `.vscode` there.
    """
    too_high = (Path.home(), *Path.home().parents)
    folders = [folder for folder in (root, *root.parents) if folder not in too_high]
    marked = (folder for folder in folders if (folder / ".vscode").is_dir() or (folder / ".git").exists())
    return next(marked, Path.cwd() if Path.cwd() in folders else root)


def update(
    planned: Plan, workspace: Path, target: str | None, variant: Sequence[str]
) -> tuple[bool, list[Diagnostic]]:
    """Brings a workspace's settings up to date with a project. Returns whether they changed, and any notes.

    Raises ConfigError, and writes nothing, if the file is damaged or no shader has a word of `variant`.
    """
    shaders = _one_for_each_shader(all_compiles(planned, target), variant)
    file, root = workspace / SETTINGS, planned.project.root
    old = file.read_bytes() if file.exists() else b""
    fixed = set(_whole_includes(planned.reader.config().value)) if planned.reader else set()
    settings = _Settings(old.decode(errors="surrogateescape"), workspace, root, fixed)
    for extension in _EXTENSIONS:
        own = [compiles for compiles in shaders if compiles.shader.language in extension.languages]
        found = consensus(planned, own or shaders, variant)
        settings.notes += found.notes
        settings.set_folders(extension, found.include)
        settings.set_macros(extension, found.defines)
    new = settings.finish().encode(errors="surrogateescape")
    is_changed = new != old and bool(old or settings.document.root.items)
    if is_changed:
        # Root may write any file, but one that is marked read-only, as Perforce does, is not ours to change.
        if file.exists() and not (os.access(file, os.W_OK) and file.stat().st_mode & 0o222):
            raise ShaderAssetsError("the file is read-only; check it out, or make it writable", str(file))
        replace_files({os.path.realpath(file): new})
    return is_changed, list(dict.fromkeys(settings.notes))


def _one_for_each_shader(every: Sequence[Compiles], variant: Sequence[str]) -> list[Compiles]:
    """Returns each shader's compiles for its first target. Raises ConfigError for a variant that none has."""
    first: dict[tuple[str, str], Compiles] = {}
    for compiles in every:
        if any(compiles.names()):
            first.setdefault((compiles.set, compiles.shader.path), compiles)
    names = (name for compiles in first.values() for name in compiles.names()) if variant else ()
    known = dict.fromkeys(word for name in names for word in variant_words(name))
    for word in variant:
        if word not in known:
            hint = suggestions.did_you_mean(word, known) + left_out_hint(every)
            raise ConfigError(f"no shader has the variant {word}{hint}")
    return list(first.values())


def _whole_includes(config: object, key: str = "") -> Iterator[str]:
    """Yields the real path of each include folder that a part of shaders.toml gives as a whole path."""
    if isinstance(config, dict | list):
        parts = config.items() if isinstance(config, dict) else ((key, part) for part in config)
        for name, part in parts:
            yield from _whole_includes(part, name)
    elif key == "include" and os.path.isabs(folder := os.path.expanduser(str(config))):
        yield os.path.realpath(folder)


class _Settings:
    """The settings of a workspace, while those of the project in `root` are changed.

    An entry is a folder as it is written, or a macro as `NAME=value`. `fixed` has the real paths of the
    include folders that do not move with the project.
    """

    def __init__(self, text: str, workspace: Path, root: Path, fixed: set[str]) -> None:
        self._fixed = fixed
        self._workspace, self._root, self._project = workspace, root, paths.relative(root, workspace)
        self.document = Document(text, paths.relative(workspace / SETTINGS, "."))
        self.notes: list[Diagnostic] = []
        self._written: dict[str, list[str]] = {}
        """The entries that this project has in the file from now on, by their key."""
        self._recorded: dict[str, dict[str, list[str]]] = {}
        """The same for each project, as it was read."""
        record = self._container(_RECORD, "{}")
        for item in record.items if record else ():
            try:
                self._recorded[item.key or ""] = msgspec.convert(_plain(item), dict[str, list[str]])
            except msgspec.ValidationError:
                self.document.refuse(f"this entry of {_RECORD} is damaged, so remove it", item.offset)
        # The entries of a project that has been moved or deleted are for any other to remove.
        self._others = {
            name for name in self._recorded if name != self._project and os.path.isdir(workspace / name)
        }

    def _item(self, key: str) -> Item | None:
        """Returns a setting, which may also be written inside an object: `"slang": { "predefinedMacros"`."""
        section, _, name = key.partition(".")
        outer = self.document.root.get(section)
        inner = outer.value.get(name) if outer and isinstance(outer.value, Container) else None
        return self.document.root.get(key) or inner

    def _container(self, key: str, brackets: str) -> Container | None:
        """Returns a setting's value, if it is set. Raises ConfigError if it lacks these brackets."""
        if (item := self._item(key)) is None:
            return None
        if not (isinstance(item.value, Container) and item.value.brackets == brackets):
            self.document.refuse(
                f"{key} must be {'a list' if brackets == '[]' else 'an object'}", item.offset
            )
        return item.value

    def _entries(self, key: str, brackets: str) -> Iterator[tuple[Item, str, bool]]:
        """Yields each item of a setting, with its entry, and whether this project alone has put it there."""
        mine, shared = set[str](), set[str]()
        for name, written in self._recorded.items():
            (shared if name in self._others else mine).update(written.get(key, ()))
        container = self._container(key, brackets)
        for item in container.items if container else ():
            value = str(item.value) if item.string is None else item.string
            entry = value if item.key is None else f"{item.key}={value}"
            yield item, entry, entry in mine and entry not in shared

    def _change(
        self, key: str, brackets: str, gone: set[Item], new: Sequence[str], wanted: Sequence[str]
    ) -> None:
        """Removes the items `gone` from a setting, adds the `new` entries, and notes which are the project's.

        `wanted` has all of the project's entries, of which the user may have written some.
        """
        if (container := self._container(key, brackets)) is None and new:
            self.document.append(self.document.root, key, json.loads(brackets))
            container = self._container(key, brackets)
        if container is None:
            return
        self.document.remove(container, gone)
        for entry in new:
            name, _, value = entry.partition("=")
            self.document.append(container, *((name, value) if brackets == "{}" else (None, entry)))
        if gone and not container.items and not container.tail.strip():
            self.document.remove(
                self.document.root, {i for i in self.document.root.items if i.value is container}
            )
        known = {*new, *(entry for written in self._recorded.values() for entry in written.get(key, ()))}
        present = {entry for _, entry, _ in self._entries(key, brackets)}
        if ours := [entry for entry in wanted if entry in known and entry in present]:
            self._written[key] = ours

    def set_folders(self, extension: _Extension, folders: Sequence[str]) -> None:
        """Makes these the project's include folders, after the user's own, and without repeating any."""
        entries = list(self._entries(extension.include, "[]"))
        taken = {self._leads_to(entry) for _, entry, is_mine in entries if not is_mine}
        wanted = list(dict.fromkeys(filter(None, (self._spelled(folder, extension) for folder in folders))))
        needed = [entry for entry in wanted if self._leads_to(entry) not in taken]
        count, gone = 0, set()
        for item, entry, is_mine in entries:  # Those that are already in the right order stay.
            if is_mine and needed[count : count + 1] == [entry]:
                count += 1
            elif is_mine:
                gone.add(item)
        self._change(extension.include, "[]", gone, needed[count:], wanted)

    def _leads_to(self, entry: str) -> str:
        """Returns the folder that an entry names, in a form that is equal for all its spellings."""
        path = entry.replace(_WORKSPACE, ".").replace("\\", "/")
        try:
            return os.path.normcase(os.path.realpath(self._workspace / path))
        except ValueError:  # It has a character that no path can have.
            return path

    def _spelled(self, folder: str, extension: _Extension) -> str | None:
        """Returns the entry for one of the project's include folders, or None if there is no such folder."""
        whole = Path(paths.whole(self._root, folder))
        if not whole.is_dir():  # shader-validator's server would refuse all of its settings.
            self.notes.append(
                Diagnostic(f"the include folder {folder} is left out until it exists", level="note")
            )
            return None
        path = paths.relative(whole, self._workspace)
        if os.path.isabs(path) or (path.split("/")[0] == ".." and os.path.realpath(whole) in self._fixed):
            return whole.as_posix()
        return (extension.path_start + path).removesuffix("/.")

    def set_macros(self, extension: _Extension, defines: dict[str, str]) -> None:
        """Makes these the project's macros. One that the user or another project has set keeps its value."""
        key, brackets = extension.defines, extension.defines_brackets
        wanted = {name: f"{name}={value}" for name, value in defines.items()}
        entries = [
            (item, entry, is_mine, entry.partition("=")[0].strip())
            for item, entry, is_mine in self._entries(key, brackets)
        ]
        theirs = {name: entry for _, entry, is_mine, name in entries if not is_mine}
        for name, entry in theirs.items():
            if wanted.get(name, entry) != entry:
                text = f"{key} keeps {entry}, although the project has {wanted[name]}"
                self.notes.append(Diagnostic(text, level="note"))
        new, gone = {name: entry for name, entry in wanted.items() if name not in theirs}, set()
        for item, entry, is_mine, name in entries:
            if is_mine and new.pop(name, None) is None:
                gone.add(item)
            elif is_mine and entry != wanted[name]:
                item.value = json.dumps(
                    wanted[name] if item.key is None else defines[name], ensure_ascii=False
                )
                self._recorded.setdefault(self._project, {}).setdefault(key, []).append(wanted[name])
        self._change(key, brackets, gone, list(new.values()), list(wanted.values()))

    def finish(self) -> str:
        """Records what has been written for the project, and returns the file's new text."""
        record, root = self._container(_RECORD, "{}"), self.document.root
        if record is None and self._written:
            self.document.append(root, _RECORD, {})
            record = self._container(_RECORD, "{}")
        if record:
            own = record.get(self._project) if self._written else None
            self.document.remove(
                record, {i for i in record.items if i is not own and i.key not in self._others}
            )
            if own and _plain(own) != self._written:
                own.value = json.dumps(self._written, ensure_ascii=False)
            elif self._written and not own:
                self.document.append(record, self._project, self._written)
            if not record.items:
                self.document.remove(root, {item for item in root.items if item.value is record})
        return str(self.document)


def _plain(item: Item) -> object:
    """Returns an item's value as `json` would read it."""
    if isinstance(value := item.value, str):
        return json.loads(value, strict=False)
    return (
        list(map(_plain, value.items)) if value.brackets == "[]" else {i.key: _plain(i) for i in value.items}
    )
