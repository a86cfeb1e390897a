"""Finds the files that a shader may read, without compiling it. Dagster's graph and the watch use them."""

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.project.entry_points import given_macros, include_search
from shader_assets.project.model import Shader
from shader_assets.source.directives import MODULE_STATEMENTS
from shader_assets.source.includes import Walker
from shader_assets.source.text import Read


class Lineage:
    """The source files of a project's shaders. A header is parsed once, however many shaders include it.

    An include counts under any `#if` but `#if 0`, and with any value of a macro that gives its name. So a
    build, which records exactly what it reads, reads no file beyond these.
    """

    def __init__(self, read: Read) -> None:
        self._walker = Walker(read)

    def files(self, shader: Shader) -> list[str]:
        """Returns the shader's own file, its includes and imports, and the files that its settings name.

        Those are glslang's file of limits, and the Python files of its team's own passes. A file that cannot
        be read is listed too: the build reports it, and here it is one more file to watch.
        """
        found, settings, read = [shader.path], shader.settings, self._walker.read
        if not (language := LANGUAGES[shader.language]).prebuilt:
            words = ("include", *MODULE_STATEMENTS) if language.names_entries else ("include",)
            search = include_search(shader.path, shader.language, settings.compile.include)
            found = list(self._walker.may_include(search, words, given_macros(settings)).sources)
        if shader.language == "glsl":
            limits = (word for word in settings.compile.compiler_args.glslang if word.endswith(".conf"))
            found += filter(None, (self._walker.find((path,), ("",)) for path in limits))
        for edit in settings.edit.edits:
            module = edit.name.partition(":")[0].replace(".", "/")
            if not edit.built_in:
                found += [path for path in (f"{module}.py", f"{module}/__init__.py") if read(path)]
        return list(dict.fromkeys(found))
