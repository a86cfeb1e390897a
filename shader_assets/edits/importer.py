"""Imports a project's Python files through `read`, for the length of one pass.

Python's own import would keep old code in a warm worker, hide the files from the cache key, and find
nothing on a worker that has no project folder.
"""

import builtins
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.util import resolve_name
from types import ModuleType

from shader_assets.source.text import Read


class Importer:
    """A private import system that runs a project's Python files, which it gets from `read`.

    `paths` has the files that it has run. Imports of the standard library, of `shader_assets`, and of
    anything that the project lacks go to Python's own import. `on_import` is given the names of the last.
    """

    def __init__(self, read: Read, on_import: Callable[[str], None]) -> None:
        self.paths: set[str] = set()
        self._read, self._on_import = read, on_import
        self._modules: dict[str, ModuleType] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}
        # dataclasses and typing look a class's module up in sys.modules. The prefix keeps a project's
        # files from standing in for the product's own imports there.
        self._root = f"_project_{id(self)}"

    def close(self) -> None:
        """Removes the project's modules from `sys.modules`, so that the next pass loads them afresh."""
        for module in self._modules.values():
            sys.modules.pop(module.__name__, None)

    def load(self, name: str) -> ModuleType | None:
        """Returns the project's Python module of this dotted name, run if need be, or None without a file."""
        if name not in self._modules:
            stem = name.replace(".", "/")
            for path in (f"{stem}/__init__.py", f"{stem}.py"):
                if (source := self._read(path)) is not None:
                    return self._execute(name, path, source)
        return self._modules.get(name)

    def _package(self, name: str) -> ModuleType:
        """Returns the project's package with this dotted name. A folder needs no `__init__.py` for that.

        The empty name gives the package for the project's root.
        """
        return (self.load(name) if name else self._modules.get(name)) or self._execute(name, None, b"")

    def _execute(self, name: str, path: str | None, source: bytes) -> ModuleType:
        """Creates the module `name` and its parent packages, runs `source` in it, and returns it.

        `path` is the source's file, or None for a package that has no `__init__.py`.
        """
        parent_name, _, leaf = name.rpartition(".")
        parent = self._package(parent_name) if name else None
        if name in self._modules:  # The parent's __init__.py has imported it.
            return self._modules[name]
        module = ModuleType(f"{self._root}.{name}".rstrip("."))
        is_package = path is None or path.endswith("/__init__.py")
        package = module.__name__ if is_package else module.__name__.rpartition(".")[0]
        vars(module).update(__file__=path, __package__=package, __builtins__=self._builtins)
        self._modules[name] = sys.modules[module.__name__] = module
        if path:
            self.paths.add(path)
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        if parent:
            setattr(parent, leaf, module)
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Serves an `import` statement in a project's file, with `__import__`'s arguments and result.

        The project's own files come before installed packages, but never before the standard library or
        `shader_assets`.
        """
        top = name.partition(".")[0]
        if level:
            package = str((globals or {})["__package__"])
            name = resolve_name("." * level + name, package).removeprefix(self._root).lstrip(".")
        elif top in sys.stdlib_module_names or top == "shader_assets":
            return builtins.__import__(name, globals, locals, fromlist)
        module = self.load(name) if name else self._package(name)
        for item in fromlist or ():
            if item != "*" and not hasattr(module, item):
                self.load(f"{name}.{item}".lstrip("."))
        if name in self._modules:
            return self._modules[name if fromlist else top]
        if level:
            raise ModuleNotFoundError(f"the project has no file {name.replace('.', '/')}.py")
        self._on_import(name)
        return builtins.__import__(name, globals, locals, fromlist)
