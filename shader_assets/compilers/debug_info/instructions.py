"""The instructions of NonSemantic.Shader.DebugInfo.100, and an editor that finds and adds them."""

from enum import IntEnum
from functools import cached_property

from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, encode_string

FIRST = 4
"""The index among an OpExtInst's words of its first own operand. All such operands are ids."""
MEMBERS = FIRST + 9
"""The index of a DebugTypeComposite's first member."""


class Debug(IntEnum):
    """The numbers of the debug instructions that are looked at."""

    CompilationUnit = 1
    TypeBasic = 2
    TypePointer = 3
    Typedef = 7
    TypeEnum = 9
    TypeComposite = 10
    TypeMember = 11
    TypeTemplateParameter = 15
    GlobalVariable = 18
    FunctionDeclaration = 19
    Function = 20
    LexicalBlock = 21
    LocalVariable = 26
    Source = 35
    SourceContinued = 102
    Line = 103
    EntryPoint = 107


class DebugEditor(Editor):
    """An editor for a module that has source-level debug information."""

    @cached_property
    def imported(self) -> Instruction:
        """The OpExtInstImport of the debug instructions."""
        return next(i for i in self.module.imports if i.string(1).startswith("NonSemantic.Shader.DebugInfo."))

    @cached_property
    def unit(self) -> Instruction:
        """The first DebugCompilationUnit."""
        return self.find(Debug.CompilationUnit)[0]

    def find(self, *kinds: int) -> list[Instruction]:
        """Returns the module's debug instructions of these kinds, or all of them if no kind is given."""
        calls, own = (Op.ExtInst, Op.ExtInstWithForwardRefsKHR), self.imported.words[0]
        found = (i for i in self.module.instructions() if i.op in calls and i.words[2] == own)
        return [i for i in found if not kinds or i.words[3] in kinds]

    def text(self, string: int) -> str:
        """Returns the text of the OpString with this id."""
        return self.definitions[string].string(1)

    def add_text(self, text: str) -> int:
        """Adds an OpString, and returns its id."""
        added = Instruction(Op.String, [self.module.new_id(), *encode_string(text)])
        self.definitions[added.words[0]] = added
        self.module.debug_sources.append(added)
        return added.words[0]

    def value(self, constant: int) -> int:
        """Returns the number that the OpConstant with this id holds."""
        return self.definitions[constant].words[2]

    @cached_property
    def zero(self) -> int:
        """The id of the constant 0, which as a line or a column means "unknown"."""
        return self.constant(0)
