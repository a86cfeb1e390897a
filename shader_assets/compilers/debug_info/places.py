"""Corrects the file, line and column of declarations in debug information.

glslang puts a struct and its members in the file that first uses the struct. It puts a function and its
parameters at the closing bracket, and Slang puts the parameters at the function's name.
"""

import re
from collections.abc import Iterator

from shader_assets.compilers.debug_info.files import Texts
from shader_assets.compilers.debug_info.instructions import FIRST, MEMBERS, Debug, DebugEditor
from shader_assets.source.directives import parse
from shader_assets.spirv.module import Instruction

_SOURCE, _LINE, _COLUMN = FIRST + 2, FIRST + 3, FIRST + 4
"""Where a named declaration has its place."""
_NAMED = (Debug.GlobalVariable, Debug.Function, Debug.LocalVariable)
_PLACE_AT: dict[int, int] = {
    **dict.fromkeys((*_NAMED, Debug.FunctionDeclaration, Debug.Typedef, Debug.TypeEnum), _SOURCE),
    **dict.fromkeys((Debug.TypeComposite, Debug.TypeMember), _SOURCE),
    Debug.TypeTemplateParameter: FIRST + 3,
    Debug.LexicalBlock: FIRST,
    Debug.Line: FIRST,
}
"""The index of the source among the words of each instruction with a place. Lines and columns follow it."""
_ENDS_STATEMENT = re.compile(r"[;{}]")
_LAST_LINE = 1_000_000


def move_to_names(editor: DebugEditor, texts: Texts) -> None:
    """Moves each declaration whose line lacks its name to the line that has it, if there is one."""
    lines = {source: ["", *parse(text.encode()).body.split("\n")] for source, text in texts.items()}

    def is_at(declaration: Instruction, source: int, line: int) -> bool:
        """Returns whether a line of a file has a declaration's name."""
        name, rows = re.escape(editor.text(declaration.words[FIRST])), lines.get(source, [])
        return bool(name and line < len(rows) and re.search(rf"(?<![\w.]){name}\b", rows[line]))

    def move(declaration: Instruction, source: int, candidates: Iterator[int]) -> None:
        """Moves a declaration to the first of these lines of a file that has its name."""
        line = next((line for line in candidates if is_at(declaration, source, line)), None)
        if line and (source, line) != (declaration.words[_SOURCE], editor.value(declaration.words[_LINE])):
            declaration.words[_SOURCE : _COLUMN + 1] = source, editor.constant(line), editor.zero

    for i in editor.find(*_NAMED):
        if i.words[_SOURCE] in lines:
            move(i, i.words[_SOURCE], _statement(lines[i.words[_SOURCE]], editor.value(i.words[_LINE])))
    for struct in editor.find(Debug.TypeComposite):
        parts = map(editor.definitions.__getitem__, struct.words[MEMBERS:])
        members = [(i, editor.value(i.words[_LINE])) for i in parts if i.words[3] == Debug.TypeMember]
        if not members or editor.value(struct.words[_COLUMN]):  # Only glslang gives a struct no column.
            continue
        own = members[0][0].words[_SOURCE]
        score = {source: sum(is_at(i, source, line) for i, line in members) for source in (own, *lines)}
        if score[home := max(score, key=score.__getitem__)]:
            for member, line in members:
                if home != member.words[_SOURCE] and is_at(member, home, line):
                    member.words[_SOURCE] = home
            move(struct, home, reversed(range(min(members[0][1] + 1, len(lines[home])))))


def _statement(rows: list[str], line: int) -> Iterator[int]:
    """Yields a line's number, and then those of the lines before and after it in the same statement."""
    if not 0 < line < len(rows):
        return
    yield line
    for before in reversed(range(1, line)):
        if _ENDS_STATEMENT.search(rows[before]):
            break
        yield before
    for after in range(line + 1, len(rows)):
        if _ENDS_STATEMENT.search(rows[after - 1]):
            break
        yield after


def keep_within_texts(editor: DebugEditor, texts: Texts, *, has_columns: bool) -> None:
    """Makes every place lie within its file's text, as the validator demands.

    A column past the end of its line, as in a macro's expansion, becomes 0, and so do all without
    `has_columns`. A text gets empty lines up to the numbers that a `#line` in it has led to. What
    has no line goes to the shader's own file.
    """
    lengths = {source: [len(row) + 1 for row in text.encode().splitlines()] for source, text in texts.items()}
    for i in editor.find(*_PLACE_AT):
        at, count = _PLACE_AT[i.words[3]] + 1, 2 if i.words[3] == Debug.Line else 1
        if not editor.value(i.words[at]):  # DXC picks a file for its built-in types by a hash of the path.
            i.words[at - 1] = editor.unit.words[FIRST + 2]
        if not (rows := lengths.get(source := i.words[at - 1])):
            continue
        lines, columns = slice(at, at + count), slice(at + count, at + 2 * count)
        numbers = list(map(editor.value, i.words[lines]))
        if max(numbers) > _LAST_LINE:
            i.words[lines], numbers = [editor.constant(1)] * count, [1]
        if (missing := max(numbers) - len(rows)) > 0:
            texts[source] = texts[source].removesuffix("\n") + "\n" * (missing + 1)
            rows += [1] * missing
        room = min(rows[number - 1] for number in numbers) if has_columns else 0
        if max(map(editor.value, i.words[columns])) > room:
            i.words[columns] = [editor.zero] * count
