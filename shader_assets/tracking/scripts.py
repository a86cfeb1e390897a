"""Reads a wrapper script, to find the programs and files that it goes on to use.

    #!/bin/sh
    exec "$(dirname "$0")/../sdk/bin/dxc" "$@"

Shell scripts and batch files are followed through their variables. Of any other language, only the strings
are looked at. Nothing is run, so the result says whether the script may run more than it shows.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product

from shader_assets.tracking.programs import ENDINGS
from shader_assets.tracking.recorder import FILE, PROGRAM, SESSION_VARIABLES, Recorder

DECLARATION = "shader-assets: runs"
"""The words of a comment in which a script lists what it runs."""
UNKNOWN = "\0"
"""Stands in a word for a part that only running the script would give."""

_MOST_VALUES = 16
_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`"
_EXPANSION = rf"{_SUBSTITUTION}|\$\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}}|\$\w+"
_QUOTED = rf"""'[^']*'|"(?:{_EXPANSION}|\\.|[^"\\])*+\""""
_TOKEN = rf"""#.*|[;&|()\n]|\d?[<>]+&?|(?:{_EXPANSION}|{_QUOTED}|\\.|[^\s;&|<>()])++"""
_PARAMETER = r"(?s)\$\{?(\w+)(?:\[0\])?(?::?[-=](.*)|(%/\*))?"
_ALL_ARGUMENTS = r"\$\{?[@*]"
_BEFORE_A_COMMAND = r"if|then|elif|else|do|while|[{!]|exec|command|env|export|local|readonly|call|wine(64)?"
_RUNS_NOTHING = ("echo", "printf", "set", "for", "case", "test", "[", "[[")
_CODE = (".exe", ".dll", ".py", ".sh", ".ps1", ".js", ".jar")
"""The endings of files that hold code although they may not be executable."""
_FROM_BATCH = (
    (r"(?im)^[ \t]*@?(?:rem\b|::).*|^[ \t]*@|\r", ""),
    (r"\\", "/"),
    (r"(?i)%~dp0", "${0%/*}/"),
    (r"%\*", "$@"),
    (r"%(\w+)%", r"${\1}"),
    (r'(?im)^[ \t]*set[ \t]+"?(\w+)=([^"\n]*)"?', r'\1="\2"'),
)


def text_of(path: str) -> str | None:
    """Returns the text of a script, or None if the file is machine code or cannot be read."""
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
            return None if b"\0" in start else os.fsdecode(start + file.read(2**20))
    except (OSError, UnicodeError):
        return None


class Script:
    """What the script at `path`, whose text is `text`, shows of the things that it uses."""

    def __init__(self, path: str, text: str, recorder: Recorder) -> None:
        self.files: dict[str, None] = {}
        """The programs that it names and the files that it reads, in order."""
        self.delegates: list[str] = []
        """The programs to which it hands its arguments. UNKNOWN stands for one that cannot be told."""
        self.variables: dict[str, None] = {}
        """The environment variables that it mentions."""
        self._recorder, self._path, self._written = recorder, path, set[str]()
        self._values = {"0": [path], "BASH_SOURCE": [path]}
        if path.lower().endswith((".bat", ".cmd")):
            for pattern, replacement in _FROM_BATCH:
                text = re.sub(pattern, replacement, text)
            self._read_shell(text)
        elif path.endswith(".sh") or re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", text):
            self._read_shell(text)
        else:
            self._read_strings(text)
        self.files = {file: None for file in self.files if file not in self._written}

    def declared(self, text: str) -> list[str]:
        """Returns the files that the comments with DECLARATION list, or none if one of them is missing."""
        lines = re.findall(rf"{DECLARATION} (.*)", text)
        words = (word for line in lines for word in re.findall(_TOKEN, line.strip().replace("\\", "/")))
        paths = [self._from_script(value) for word in words for value in self._expand(word)]
        return paths if all(self._recorder.file_type(path) in (FILE, PROGRAM) for path in paths) else []

    def folders(self, variable: str) -> list[str]:
        """Returns the folders that the script puts in a list such as `LD_LIBRARY_PATH`."""
        folders = (folder for value in self._values.get(variable, ()) for folder in value.split(os.pathsep))
        return [folder for folder in folders if os.path.isabs(folder) and UNKNOWN not in folder]

    def _from_script(self, path: str) -> str:
        """Returns a path as an absolute one. A relative one is taken from the script's folder."""
        return os.path.join(os.path.dirname(self._recorder.real_path(self._path)), os.path.expanduser(path))

    def _add_code(self, paths: Iterable[str]) -> str | None:
        """Adds to `files` the first of these paths that is a program or holds code, and returns it."""
        for path in (path + ending for path in paths if UNKNOWN not in path for ending in ENDINGS):
            kind = self._recorder.file_type(path)
            if kind == PROGRAM or (kind == FILE and path.lower().endswith(_CODE)):
                self.files[path] = None
                return path
        return None

    def _add_mentioned(self, path: str, word: str) -> str | None:
        """Like `_add_code`, for a word of the script that may be a path or anything else.

        A variable's value that names no file may be a secret, so the recorder is not told of it.
        """
        is_value = any(value in word for name in self.variables if (value := os.environ.get(name)))
        return None if is_value and not os.path.isfile(path) else self._add_code([path])

    def _add_command(self, name: str) -> list[str]:
        """Adds to `files` each program that a command may start, and returns them, with any UNKNOWN."""
        if os.path.isabs(name) and not re.search(rf"[{UNKNOWN}*?]", name):
            return list(filter(None, [self._add_code([name])]))
        if not re.fullmatch(r"[\w.+-]+", name):
            self._add_code([self._from_script(name)])
            return [UNKNOWN]
        lists = self._lookup("PATH")
        folders = ([os.path.join(at, name) for at in text.split(os.pathsep) if at] for text in lists)
        found = list(filter(None, map(self._add_code, folders)))
        return found + [UNKNOWN] * any(UNKNOWN in text for text in lists)

    def _read_strings(self, text: str) -> None:
        """Adds the programs that the strings of a script name, by a path, on PATH or through a variable."""
        self.delegates.append(UNKNOWN)
        for _, string in re.findall(r"""(["'])([^"'\n{}]+)\1""", text):
            for name in self._lookup(string) if re.fullmatch(r"[A-Z][A-Z\d_]{2,}", string) else [string]:
                is_beside = self._add_mentioned(self._from_script(name.replace("\\\\", "/")), name)
                if not is_beside and re.match(r"(?i)dxc|slangc|glslang|spirv", name):
                    self._add_command(name)

    def _read_shell(self, text: str) -> None:
        """Goes through the commands of a shell script, in every branch."""
        words: list[str] = []
        for token in (tokens := iter([*re.findall(_TOKEN, text.replace("\\\n", "")), "\n"])):
            if token in ";&|()\n":
                self._read_command(words)
                words = []
            elif redirection := re.fullmatch(r"\d?([<>])+&?", token):
                paths = self._expand(next(tokens))
                self._written.update(paths) if redirection[1] == ">" else self._add_data(paths)
            elif token[0] != "#":
                words.append(token)

    def _read_command(self, words: list[str]) -> None:
        """Notes the assignments of one command, what it runs, and the programs that its arguments name."""
        while words and (start := re.fullmatch(rf"(?s)(\w+)=(.*)|{_BEFORE_A_COMMAND}", words[0])):
            if start[1]:
                values = self._expand(start[2])
                # A script that has looked at the variable may assign it only where it is not set.
                given = os.environ.get(start[1]) if start[1] in self.variables else None
                self._values.setdefault(start[1], [given] if given else []).extend(values)
            words = words[1:]
        if not words:
            return
        names, *arguments = map(self._expand, words)
        values = [value for argument in arguments for value in argument]
        for value in filter(os.path.isabs, values):
            self._add_mentioned(value, value)
        if words[0] in (".", "source"):
            for path, text in self._add_data(values[:1]):
                self._values["BASH_SOURCE"] = [path]
                self._read_shell(text)
        elif words[0] == "cat":
            self._add_data(values)
        elif words[0] not in _RUNS_NOTHING:
            programs = [program for name in names for program in self._add_command(name)]
            if any(re.search(_ALL_ARGUMENTS, word) for word in words):
                self.delegates += programs

    def _add_data(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        """Adds to `files` those that the script reads, and returns the path and text of each new one."""
        new = [path for path in paths if os.path.isabs(path) and UNKNOWN not in path]
        new = [path for path in new if path not in self.files and not path.startswith(("/dev/", "/proc/"))]
        self.files.update(dict.fromkeys(new))
        return [(path, text_of(path) or "") for path in new if self._recorder.file_type(path)]

    def _lookup(self, name: str) -> list[str]:
        """Returns each value that a variable may have: those assigned so far, or else the environment's."""
        if name in self._values:
            return self._values[name]
        if name == "PATH":
            return [self._recorder.variable(name)]
        if name not in SESSION_VARIABLES:
            self.variables[name] = None
        return [UNKNOWN if name in SESSION_VARIABLES else os.environ.get(name) or UNKNOWN]

    def _expand(self, word: str, *, quoted: bool = False) -> list[str]:
        """Returns each value that a word may have, without its quotes."""
        pattern = rf"(?s){_EXPANSION}|{'' if quoted else f'{_QUOTED}|^~(?=/)|'}\\.|."
        parts = [list(self._expand_part(part, quoted)) for part in re.findall(pattern, word)]
        return list(dict.fromkeys(map("".join, islice(product(*parts), _MOST_VALUES))))

    def _expand_part(self, part: str, quoted: bool) -> Iterator[str]:
        """Yields each value of one character, string, variable or `$(command)` in a word."""
        if len(part) == 1 or part[0] in "\\'":
            yield (
                os.path.expanduser(part) if part == "~" and not quoted else part.strip("'")[part[0] == "\\" :]
            )
        elif part[0] == '"':
            yield from self._expand(part[1:-1], quoted=True)
        elif part.startswith(("$(", "`")):
            yield from self._printed_by(part[2 if part[0] == "$" else 1 : -1])
        elif parameter := re.fullmatch(_PARAMETER, part.removesuffix("}")):
            for value in self._lookup(parameter[1]):
                if value == UNKNOWN and parameter[2] is not None:
                    yield from self._expand(parameter[2])
                else:
                    yield os.path.dirname(value) or UNKNOWN if parameter[3] else value
        else:
            for name in re.findall(r"[A-Z_]\w*", part)[:1]:
                self._lookup(name)
            yield UNKNOWN

    def _printed_by(self, command: str) -> list[str]:
        """Returns what a command may print, if it is one of the usual ways to spell a path."""
        name, *words = [word for word in re.findall(_TOKEN, command) if word[0] != "-"] or [""]
        values = self._expand(words[0]) if words else [UNKNOWN]
        if name == "cat" and len(words) == 1:
            self._add_data(values)
            return [UNKNOWN if UNKNOWN in path else (text_of(path) or UNKNOWN).strip() for path in values]
        self._read_shell(command)
        if not all(os.path.isabs(path) and UNKNOWN not in path for path in values):
            return [UNKNOWN]
        if name == "dirname":
            return list(map(os.path.dirname, values))
        if name in ("realpath", "readlink") and len(words) == 1:
            return list(map(self._recorder.real_path, values))
        return values if name == "cd" and words[-1] == "pwd" else [UNKNOWN]
