"""Which files a shader may read, found without compiling it."""

from functools import cache, partial

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import ShaderError
from shader_assets.project.model import Shader
from shader_assets.source import text as sources
from shader_assets.source.text import Read


class Lineage:
    """Includes under `#if` count, whatever the defines. A build itself records exactly what was read."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._scan = cache(sources.references)

    def files(self, shader: Shader) -> list[str]:
        """The shader's own file, then its includes and imports, then the files of its team's own passes."""
        found = [shader.path]
        if not (language := LANGUAGES[shader.language]).prebuilt:
            scan = partial(self._scan, imports=language.names_entries)
            try:
                found = list(
                    sources.reachable(shader.path, shader.settings.compile.include, self._read, scan)
                )
            except ShaderError as error:  # The build reports it. Here it is one more file to watch.
                found += [d.path for d in error.diagnostics if d.path and d.path != shader.path]
        for edit in shader.settings.edit.edits:
            module = edit.name.partition(":")[0].replace(".", "/")
            if not edit.built_in:
                found += [path for path in (f"{module}.py", f"{module}/__init__.py") if self._read(path)]
        return list(dict.fromkeys(found))
