"""An item of the `edits` setting, or a `--pass` argument, parsed and checked."""

import json
import re
import tomllib

import msgspec
from msgspec import Struct, structs

from shader_assets.edits.parameters import PASSES, Name, Parameters
from shader_assets.errors import ConfigError

_OWN_PASS = re.compile(r"(?!\d)\w+(\.(?!\d)\w+)*:(?!\d)\w+")
_BEFORE_A_KEY = re.compile(r":(?=[A-Za-z_]\w*(?:\.[^:=]+)?=)")
_LISTS = {"capabilities", "extensions", "functions", "arrays", "freeze", "remove", "flags"}
"""Parameters for which one item may stand without its brackets."""


class Edit(Struct, frozen=True, omit_defaults=True):
    name: str
    """A built-in pass, or `module:function`."""
    arguments: str = "{}"
    """Its parameters as JSON, which keeps an edit hashable."""

    @property
    def built_in(self) -> bool:
        return self.name in PASSES

    def parameters(self) -> Parameters:
        return msgspec.convert(json.loads(self.arguments), PASSES[self.name])


def is_pass(name: str) -> bool:
    return name in PASSES or bool(_OWN_PASS.fullmatch(name))


def parse(item: object) -> Edit:
    """Reads a pass's name, or a table with `pass` and its parameters. Raises ConfigError."""
    table = dict(item) if isinstance(item, dict) else {"pass": item}
    name = table.pop("pass", None)
    if not isinstance(name, str):
        raise ConfigError('an edit is the name of a pass, or a table such as { pass = "strip" }')
    if not is_pass(name):
        raise ConfigError(
            f"there is no pass `{name}`; the passes are {', '.join(PASSES)}, and module:function for your own"
        )
    fields = _fields(name)
    for key, value in table.items():
        if fields and key not in fields:
            raise ConfigError(f"{name} has no parameter `{key}`; its parameters are {', '.join(fields)}")
        if key in _LISTS and fields and type(value) in (str, int):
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
    """Reads `NAME[:key=value]...`, where `key.item=value` fills a table and commas make a list."""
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
        elif kind and key in _LISTS - {"freeze"} and not value.startswith("["):
            table[key] = [part.strip() for part in value.split(",") if part.strip()]
        else:
            # A name such as 0.1 must not become a number.
            table[key] = value if kind in (Name, Name | None) else _value(value)
    return parse({**table, "pass": name})


def split_argument(text: str) -> list[str]:
    """The pass's name, then each `key=value`. A function's name has no `=` after it, so it stays whole."""
    return _BEFORE_A_KEY.split(text)


def _fields(name: str) -> dict[str, object]:
    return {f.encode_name: f.type for f in structs.fields(PASSES[name])} if name in PASSES else {}


def _value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return [_value(part) for part in text.split(",")] if "," in text else text.strip()
