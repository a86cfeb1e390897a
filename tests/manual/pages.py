"""Finds the manual's pages, and follows a page's examples as a reader would.

What a code block's first line says after its language decides what is done with it:

    ```glsl file=blur.comp        is saved as that file
    ```toml append=shaders.toml   is added to the end of that file
    ```diff patch=blur.comp       in that file, its `-` lines become its `+` lines; other lines are context
    ```console                    has commands after `$ `, each followed by what it prints

In what a command prints, `...` stands for any text, and on a line of its own for any lines. A command that
shows no output may print anything, but must succeed. `<!-- setup: COMMAND -->` runs a command that the reader
does not see, in which `$DOCS` is the manual's folder. Any other block, such as one marked `sh`, is not run.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

from markdown_it import MarkdownIt

TOP = Path(__file__).parents[2]
DOCS = TOP / "docs"
PAGES = sorted([*TOP.glob("*.md"), *DOCS.rglob("*.md")])


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def name(page):
    return page.relative_to(TOP).as_posix()


def matches(shown, printed):
    """Returns whether a command's output is what the manual shows, but for spaces at the ends of lines."""
    lines = (line.rstrip() for line in shown.strip("\n").splitlines())
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in lines
    )
    return bool(
        re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").splitlines()))
    )


class Reader:
    """Someone at a terminal, who starts in an empty folder and may go through several pages."""

    def __init__(self, top, **variables):
        self.folder, self._last_folder = top / "work", top / "last-folder"
        self.folder.mkdir()
        self.commands = 0
        person = {
            f"GIT_{role}_{part}": "you" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
        }
        self.variables = os.environ | person | variables
        self.variables |= {"DOCS": str(DOCS), "SHADER_ASSETS_CACHE": str(top / "cache")}
        self.variables["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

    def follow(self, page):
        """Does all that a page's code blocks say, in order."""
        for token in tokens(page):
            if token.type == "html_block" and (
                setup := re.match(r"(?s)<!-- setup: (.*?) -->", token.content)
            ):
                self.run(setup[1])
            elif token.type == "fence":
                self.follow_block(token.info, token.content)

    def follow_block(self, info, text):
        language, action, path = re.match(r"(\S*) ?(\w*)=?(.*)", info).groups()
        if language == "console":
            for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text):
                self.run(command, shown)
        elif action == "patch":
            lines = text.splitlines(keepends=True)
            old, new = ("".join(line[1:] or "\n" for line in lines if line[0] != other) for other in "+-")
            content = (self.folder / path).read_text()
            assert content.count(old) == 1, f"{path} must have these lines once:\n{old}"
            (self.folder / path).write_text(content.replace(old, new))
        elif action:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            with open(self.folder / path, {"file": "w", "append": "a"}[action], encoding="utf-8") as file:
                file.write(text)

    def run(self, command, shown=""):
        """Runs a command in the shell, and compares what it prints. A `cd` holds for later commands."""
        done = subprocess.run(
            ["bash", "-c", f"trap 'pwd > \"$0\"' EXIT\n{command}", self._last_folder],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.folder, self.commands = Path(self._last_folder.read_text().rstrip("\n")), self.commands + 1
        as_shown = matches(shown, done.stdout) if shown.strip() else done.returncode == 0
        assert as_shown, f"$ {command}\n{done.stdout}\nThe manual shows:\n{shown}"
