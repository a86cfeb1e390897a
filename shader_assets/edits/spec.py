"""Parses and checks an edit: an item of the `edits` setting, or a `--pass` argument."""

import json
import re
import tomllib

import msgspec
from msgspec import Struct, structs
from msgspec.inspect import VarTupleType, type_info

from shader_assets.base.suggestions import hint
from shader_assets.edits.parameter_types import Name
from shader_assets.edits.parameters import PASSES, Parameters
from shader_assets.errors import ConfigError

_OWN_PASS = re.compile(r"(?!\d)\w+(\.(?!\d)\w+)*:(?!\d)\w+")
_BEFORE_A_KEY = re.compile(r":(?=[A-Za-z_]\w*(?:\.[^:=]+)?=)")


class Edit(Struct, frozen=True, omit_defaults=True):
    """One pass to run on a module, with its parameters."""

    name: str
    """A built-in pass's name, or `module:function` for the user's own."""
    arguments: str = "{}"
    """Its parameters as JSON, which keeps an edit hashable."""

    @property
    def built_in(self) -> bool:
        """Whether the pass is one of ours, and not a function of the user's."""
        return self.name in PASSES

    def parameters(self) -> Parameters:
        """Returns a built-in pass's parameters as its struct. Wrong ones raise msgspec.ValidationError."""
        return msgspec.convert(json.loads(self.arguments), PASSES[self.name])


def is_pass(name: str) -> bool:
    """Returns whether `name` is a built-in pass, or has the form `module:function` of a user's own."""
    return name in PASSES or bool(_OWN_PASS.fullmatch(name))


def parse(item: object) -> Edit:
    """Returns the edit that a pass's name gives, or a table with `pass` and its parameters.

    A parameter that is a list may be given as its only item. Raises ConfigError for an unknown pass or wrong
    parameters.
    """
    table = dict(item) if isinstance(item, dict) else {"pass": item}
    name = table.pop("pass", None)
    if not isinstance(name, str):
        raise ConfigError('an edit is the name of a pass, or a table such as { pass = "strip" }')
    if not is_pass(name):
        advice = hint(
            name, PASSES, "docs/reference/edits.md lists the passes, and your own is module:function"
        )
        raise ConfigError(f"there is no pass `{name}`{advice}")
    fields = _fields(name)
    for key, value in table.items():
        if fields and key not in fields:
            advice = hint(key, fields, "docs/reference/edits.md lists its parameters")
            raise ConfigError(f"{name} has no parameter `{key}`{advice}")
        if fields and type(value) in (str, int) and any(_lists_among(fields[key])):
            table[key] = [value]
    edit = Edit(name, json.dumps(table, sort_keys=True, default=str))
    if edit.built_in:
        try:
            edit.parameters()
        except msgspec.ValidationError as error:
            problem = str(error).replace("Object missing required field", "it needs the parameter")
            raise ConfigError(f"{name}: {problem.replace('`$.', '`')}") from None
    return edit


def parse_argument(text: str) -> Edit:
    """Returns the edit that a `--pass` argument gives: `NAME[:key=value]...`. Raises ConfigError.

    `key.item=value` fills a table, and commas make a list.
    """
    name, *assignments = split_argument(text)
    fields = _fields(name)
    table: dict[str, object] = {}
    for assignment in assignments:
        path, _, value = assignment.partition("=")
        key, _, item = path.partition(".")
        kind = fields.get(key)
        if item:
            inner = table.setdefault(key, {})
            if not isinstance(inner, dict):
                raise ConfigError(f"{name}: `{key}` is given both as a value and as a table")
            inner[item] = _value(value)
        elif kind and all(_lists_among(kind)) and not value.startswith("["):
            table[key] = [part.strip() for part in value.split(",") if part.strip()]
        else:
            # A name such as 0.1 must not become a number.
            table[key] = value if kind in (Name, Name | None) else _value(value)
    return parse({**table, "pass": name})


def split_argument(text: str) -> list[str]:
    """Returns the parts of a `--pass` argument: the pass's name, then each `key=value`.

    A name such as `module:function` stays whole, since no `=` follows it.
    """
    return _BEFORE_A_KEY.split(text)


def _fields(name: str) -> dict[str, object]:
    """Returns the type of each parameter of a built-in pass, by its key. A user's own pass gives none."""
    return {f.encode_name: f.type for f in structs.fields(PASSES[name])} if name in PASSES else {}


def _lists_among(annotation: object) -> list[bool]:
    """Returns, for each type in a union or for a lone type, whether it is a list of any length."""
    info = type_info(annotation)
    return [isinstance(member, VarTupleType) for member in getattr(info, "types", [info])]


def _value(text: str) -> object:
    """Returns a command-line value: as TOML if it is valid TOML, else a list if it has commas, else text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return [_value(part) for part in text.split(",")] if "," in text else text.strip()
