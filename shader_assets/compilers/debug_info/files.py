"""Gives each file in debug information a name that is the same on every machine, and the text as written."""

import ntpath
import posixpath
import re
from collections.abc import Container, Sequence

from shader_assets.compilers.debug_info.instructions import FIRST, Debug, DebugEditor
from shader_assets.compilers.unit import Unit
from shader_assets.source.text import Read, clean_utf8, shortest
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, encode_string

Texts = dict[int, str]
"""The text of each file that has one, by the id of its DebugSource."""

_PIECE = 65_000
"""So many characters fit into one OpString, even if each takes four bytes."""


def portable_name(path: str, folders: Sequence[str], taken: Container[str]) -> str:
    """Returns a file's name for a debugger. `folders` are the include path, and `taken` other files' names.

    A file of the project keeps its path. The way to any other depends on where the project is checked out, so
    `../../opt/sdk/brdf/ggx.h` in the include folder `../../opt/sdk` becomes `external/brdf/ggx.h`.
    """
    if not (path.startswith(("../", "/")) or ntpath.splitdrive(path)[0]):
        return path
    below = (path.removeprefix(f"{folder}/") for folder in folders if path.startswith(f"{folder}/"))
    rest = min((way for way in below if not way.startswith("../")), key=len, default=posixpath.basename(path))
    name, number = f"external/{rest}", 1
    while name in taken:
        name = f"external-{(number := number + 1)}/{rest}"
    return name


def rename(editor: DebugEditor, unit: Unit, read: Read) -> Texts:
    """Gives every file its portable name, and returns the texts to embed.

    A compiler embeds what it was given, which may have include guards and repairs of ours. The user's own
    text takes its place. A file that only a `#line` names has no text, and is not read.
    """
    embedded: Texts = {}
    for i in editor.find(Debug.Source, Debug.SourceContinued):
        if i.words[3] == Debug.Source:
            source = i.words[1]
        pieces = i.words[FIRST + (i.words[3] == Debug.Source) :]
        embedded[source] = embedded.get(source, "") + "".join(map(editor.text, pieces))
    strings = {source: editor.definitions[editor.definitions[source].words[FIRST]] for source in embedded}
    paths = {source: shortest(i.string(1).replace("\\", "/"), read) for source, i in strings.items()}
    names: dict[str, str] = {}
    texts: Texts = {}
    for source, path in paths.items():
        if path not in names:
            names[path] = portable_name(path, unit.options.include, {*paths.values(), *names.values()})
        strings[source].words[1:] = encode_string(names[path])
        if embedded[source] and (data := read(path)) is not None:
            texts[source] = clean_utf8(data, path).decode()
        elif embedded[source]:
            # HLSL through Slang is compiled from one made-up file: a prelude, and then the files' code.
            texts[source] = re.split(r'(?m)^#(?:line \d+ "|if 1\n#elif __has_)', embedded[source])[0]
    if main := next((source for source, path in paths.items() if path == unit.path), None):
        editor.unit.words[FIRST + 2] = main
    return texts


def embed(editor: DebugEditor, texts: Texts) -> None:
    """Replaces the files' embedded texts. Those that were there stay as unused strings."""
    module, first = editor.module, list[Instruction]()
    old = editor.find(Debug.Source, Debug.SourceContinued)
    for source in (i for i in old if i.words[3] == Debug.Source):
        text = texts.get(source.words[1], "")
        pieces = [editor.add_text(text[start : start + _PIECE]) for start in range(0, len(text), _PIECE)]
        source.words[FIRST + 1 :] = pieces[:1]
        first.append(source)
        for piece in pieces[1:]:
            editor.emit(first, Op.ExtInst, source.words[0], source.words[2], Debug.SourceContinued, piece)
    # At the front, nothing can come between a text and its continuation.
    replaced = set(old)
    module.globals[:] = first + [i for i in module.globals if i not in replaced]


def drop_folders(editor: DebugEditor, unit: Unit) -> None:
    """Takes the include folders and the working folder out of the command line that a module records."""
    editor.module.processes.clear()
    folders = "".join(f"|{re.escape(folder)}" for folder in unit.options.include)
    for entry in editor.find(Debug.EntryPoint):
        line = re.sub(rf' -I ?(?:"[^"]*"{folders})(?= -|\s*$)', "", editor.text(entry.words[FIRST + 3]))
        # glslang's program records that of a temporary copy, and its library has none.
        entry.words[FIRST + 3 :] = [editor.add_text("" if unit.language == "glsl" else line)]
