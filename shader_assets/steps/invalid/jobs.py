"""The jobs that put an edit job's error, or a pipeline's, at its line of the source."""

import contextlib
import re
from collections.abc import Iterable

from msgspec import Struct, structs

from shader_assets.compilers.causes.files import SourceFiles
from shader_assets.compilers.programs import with_include_chains
from shader_assets.compilers.unit import Unit
from shader_assets.engine.files import Digest
from shader_assets.engine.job import Context, Job
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source.places import Declaration
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.steps.invalid import origin, wording
from shader_assets.steps.invalid.culprit import culprit, gist
from shader_assets.steps.invalid.declared import declared_in, entry_points, named, varyings
from shader_assets.steps.values import Binary
from shader_assets.toolchain.spirv_tools import InvalidModule


class _Refusal(Struct, frozen=True):
    """A module that the validator has refused, under the rules of `target` or else of the editor's own."""

    spirv: bytes
    target: str | None
    complaint: InvalidModule


class _WatchedEditor(ModuleEditor, frozen=True):
    """An editor that keeps each module which the validator refuses."""

    refusals: list[_Refusal] = []

    def check(self, spirv: bytes, target: str | None = None) -> None:
        """Validates a module, and keeps it if it is invalid."""
        try:
            super().check(spirv, target)
        except InvalidModule as complaint:
            self.refusals.append(_Refusal(spirv, target, complaint))
            raise


class PlaceClash(Job[Diagnostic], frozen=True):
    """The job that returns an error about two resources at one binding, at the line of the later one."""

    returns = Diagnostic
    error: Diagnostic
    unit: Unit
    paths: tuple[str, ...]
    """The files that the shader's compiles have read."""

    def run(self, context: Context) -> Diagnostic:
        """Looks the error's names up in the sources."""
        declared = declared_in(self.unit, SourceFiles(self.paths, context.read))
        if not (found := self._culprit(declared, re.findall(r"`(.*?)`", self.error.text))):
            return self.error
        error = structs.replace(self.error, path=found.path, line=found.line)
        return with_include_chains(self.unit, [error], context.read)[0]

    def _culprit(self, declared: list[Declaration], names: list[str]) -> Declaration | None:
        """Returns the later declaration of the first two `names`."""
        found = (named(declared, name) for name in names[:2])
        return max(filter(None, found), key=declared.index, default=None)


class PlaceMismatch(PlaceClash, frozen=True):
    """The job that returns a message about one stage of a pipeline, at the line of what does not fit."""

    def _culprit(self, declared: list[Declaration], names: list[str]) -> Declaration | None:
        """Returns the declaration of the first name, which is the stage's own, or of its entry point."""
        name = names[0] if names else ""
        if f"input `{name}`" in self.error.text and self.unit.language != "glsl":
            # One file may have both stages, and DXC names an input after its semantic.
            inputs, last = varyings(declared, self.unit, is_output=False), name.rpartition(".")[2]
            by_semantic = (
                d for d in inputs if last.upper() in (d.semantic.upper(), f"{d.semantic.upper()}0")
            )
            found = named(inputs, name) or next(by_semantic, None)
        else:
            found = named(declared, name)
        return found or next(iter(entry_points(declared, self.unit)), None)


class PlaceComplaint(Job[Diagnostic], frozen=True):
    """The job that returns an edit job's error about an invalid module, at its line and in plain words."""

    returns = Diagnostic
    error: Diagnostic
    edit: EditModule
    with_lines: Binary | None
    """The same module with line information, if the compiler gave one."""
    unit: Unit
    compiler: str
    """Its name in messages. Empty for assembly."""
    paths: tuple[str, ...]
    """The files that the shader's compiles have read."""

    def blobs(self) -> Iterable[Digest]:
        """Returns the digests of both modules, and of what their edit jobs load besides."""
        return [blob for job in self._edits() for blob in job.blobs()]

    def _edits(self) -> list[EditModule]:
        """Returns the edit job that failed, and the one for the module with lines, which keeps them."""
        options = self.edit.editor.options
        edits = tuple(edit for edit in options.edits if edit.name != "strip")
        flags = tuple(flag for flag in options.optimize if not flag.startswith("--strip-"))
        editor = structs.replace(
            self.edit.editor, options=structs.replace(options, strip=False, edits=edits, optimize=flags)
        )
        return [self.edit, EditModule(self.with_lines, editor)] if self.with_lines else [self.edit]

    def run(self, context: Context) -> Diagnostic:
        """Repeats the edit to get the invalid module, and returns the error with what that shows."""

        plain, *others = (_refusals(job, context) for job in self._edits())
        first = next((one for one in reversed(plain) if one.complaint.reason in self.error.text), None)
        if first is None:
            return self.error
        # Debug information can change the code, and so hide the fault or add another.
        alike = (
            one
            for found in others
            for one in found
            if gist(one.complaint.reason) == gist(first.complaint.reason)
        )
        refusal = next(alike, first)
        index, files = Index(Module.parse(refusal.spirv)), SourceFiles(self.paths, context.read)
        fault = culprit(
            index, refusal.complaint, lambda spirv: _complaint(self.edit.editor, spirv, refusal.target)
        )
        unit = structs.replace(self.unit, entry=origin.owner(index, fault.instruction) or self.unit.entry)
        origins, member = origin.Origins(index, unit, files), wording.member_in(fault.reason)
        subject = origins.name(fault.instruction, member)
        words, end, rest = wording.plain_words(fault.reason, index, subject).partition("\n")
        path, line = origins.place(fault.instruction, member) or (self.unit.path, 1)
        if self.unit.language == "spvasm" and first.spirv == context.load(self.edit.binary.spirv):
            line = origin.line_in_assembly(context.read(path) or b"", first.complaint.position)
        error = Diagnostic(self._text(first, words + self._remedy(first) + end + rest), path, line)
        return with_include_chains(self.unit, [error], context.read)[0]

    def _text(self, refusal: _Refusal, words: str) -> str:
        """Returns the error's text with `words` for the validator's, and with whose output is invalid.

        A text about a pass or the optimiser says that already.
        """
        before, _, after = self.error.text.partition(refusal.complaint.diagnostics[0].text)
        whose = before or (f"{self.compiler}'s output is " if self.compiler else "")
        return f"{whose}not valid for {refusal.complaint.env}: {words}{after}"

    def _remedy(self, refusal: _Refusal) -> str:
        """Returns the end of a message with a setting under which the module is valid, if there is one."""

        editor = self.edit.editor
        scalar = structs.replace(editor, options=structs.replace(editor.options, scalar_layout=True))
        if not _complaint(scalar, refusal.spirv, refusal.target):
            return "; if the device has scalarBlockLayout, set `scalar_layout = true`"
        later = (
            name for name, target in TARGETS.items() if name == target.source_env and name > editor.target
        )
        module = Module.parse(refusal.spirv)
        module.version = max(module.version, (1, 3))  # Later ones have rules that an older module breaks.
        fitting = next((name for name in later if not _complaint(editor, module.to_bytes(), name)), None)
        return f"; {fitting} allows it, and a rule can set this shader's `targets`" if fitting else ""


def _refusals(job: EditModule, context: Context) -> list[_Refusal]:
    """Runs an edit job, and returns each module that the validator refuses in it."""
    editor = _WatchedEditor(**structs.asdict(job.editor))
    with contextlib.suppress(ShaderError):
        EditModule(job.binary, editor).run(context)
    return editor.refusals


def _complaint(editor: ModuleEditor, spirv: bytes, target: str | None) -> InvalidModule | None:
    """Returns the validator's complaint about a module, or None if it is valid."""
    try:
        editor.check(spirv, target)
    except InvalidModule as complaint:
        return complaint
    return None
