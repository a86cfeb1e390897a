"""How a setting is declared, so that the reader of shaders.toml and its JSON Schema come from one place.

A setting that the build uses is a field of a struct, such as `model.Settings`. The field gives its name,
type and default, and the field's docstring is its help text:

    strip: bool = False
    '''Whether to remove names and debug information from the module.'''

That is all that most settings need, since the type says how shaders.toml spells the value (see `form_of`).
Any other spelling needs a `Form`: a function that reads the value, together with its JSON Schema. The field
names its form in a string, as `module.NAME` in this package, because the structs are imported by workers,
which never read shaders.toml:

    defines: Annotated[Pairs, "variant_settings.DEFINES"] = ()

A setting that only the loading of a project uses, such as `sources`, has no field. It is a `Setting` in one
of the `Table` classes of `tables.py`, again with a docstring.

`fields_of` turns fields into `Setting`s too, so `load.py` and `schema.py` see only that one class. Docstrings
are read from the source files when help is shown, so they cost a build nothing. They are also the manual's
page of settings: run `python -m tools.generate_settings` after you change one.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Annotated, Any, ClassVar, Generic, TypeVar, cast, get_args, get_origin

import msgspec
from msgspec import Struct, structs

from shader_assets.project.node import Node, literal_values

T = TypeVar("T")
Shape = dict[str, Any]
"""A piece of JSON Schema. Wherever a schema belongs in it, a `Form` or a `Setting` may stand."""


def _nearer_wins(far: Any, near: Any) -> Any:
    """Returns a setting's merged value: `near`, from the more specific table, replaces `far`.

    A rule, say, is nearer than the top level. Two dictionaries merge by key instead, at every depth.
    """
    if not isinstance(near, dict):
        return near
    return far | {key: _nearer_wins(far[key], value) if key in far else value for key, value in near.items()}


class Form(Struct, frozen=True):
    """One way of spelling a value in shaders.toml: how to read it, and how the JSON Schema describes it."""

    read: Callable[[Node], Any]
    """Returns the value that one table gives. Raises ConfigError, with the line."""
    shape: Shape | Callable[[], Shape]
    """The schema of what `read` accepts, or a function for one that needs imports or work."""
    merge: Callable[[Any, Any], Any] = _nearer_wins
    """Combines what a farther table (the top, say) and a nearer one (a rule) give for a build setting."""
    finish: Callable[[Any, Node], Any] = lambda value, _: value
    """Turns the merged value into the field's. It gets the nearest node, on which to report a mistake."""
    spell: Callable[[Any], object] = lambda value: value
    """Turns a field's default into what a user would write."""
    name: str | None = None
    """If set, the schema has the shape once, under `definitions`, and refers to it elsewhere."""


TEXT = Form(Node.text, {"type": "string"})
PATH = Form(Node.path, TEXT.shape)
COUNT = Form(Node.count, {"type": "integer", "minimum": 0})
POSITIVE = Form(partial(Node.count, least=1), {"type": "integer", "minimum": 1})
SIZE = Form(
    Node.size,
    {"type": ["integer", "string"], "examples": ["64 KB"]},
    spell=lambda size: size if size % 2**30 else f"{size // 2**30} GB",
)


def choice(allowed: Collection[str]) -> Form:
    """Returns the form of one of these words, in any letter case."""
    return Form(lambda node: node.choice(allowed), {"enum": list(allowed)})


def choices(allowed: Collection[str]) -> Form:
    """Returns the form of a list of these words. It reads as a tuple without repeats."""
    return Form(lambda node: node.choices(allowed), one_or_more(choice(allowed)))


def is_format_dxil(value: object) -> bool:
    """Returns whether an item of `emit` or `skip` names `dxil`, which the target d3d12 has replaced."""
    return str(value).strip().lower() == "dxil"


def formats(allowed: Collection[str], for_dxil: str) -> Form:
    """Returns the form of a list of output formats. `dxil` is none, and gets the advice `for_dxil`."""

    def read(node: Node) -> tuple[str, ...]:
        """Returns the listed formats, without repeats."""
        for item in (item for item in node.items() if is_format_dxil(item.value)):
            item.refuse(f'DXIL comes from the target d3d12: remove "dxil" here, and {for_dxil}')
        return node.choices(allowed)

    return Form(read, choices(allowed).shape)


def list_of(item: Form, merge: Callable[[Any, Any], Any] = _nearer_wins) -> Form:
    """Returns the form of a list, which reads as a tuple. One item may stand without its brackets."""
    return Form(lambda node: tuple(map(item.read, node.items())), one_or_more(item), merge)


def either(*shapes: Form | Shape) -> Shape:
    """Returns the shape of a value that has any of these shapes."""
    return {"anyOf": list(shapes)}


def one_or_more(item: Form | Shape) -> Shape:
    """Returns the shape of a list in which one item may stand without its brackets."""
    return either(item, array(item))


def array(item: Form | Shape) -> Shape:
    """Returns the shape of a list that must have its brackets."""
    return {"type": "array", "items": item}


def by_name(value: Form | Shape) -> Shape:
    """Returns the shape of a table whose keys the user chooses, such as the names of macros."""
    return {"type": "object", "additionalProperties": value}


def table_shape(settings: "Declared") -> Shape:
    """Returns the shape of a table that may hold only these settings."""
    required = [name for name, setting in settings.items() if setting.required]
    shape = {"type": "object", "properties": dict(settings), "additionalProperties": False}
    return shape | {"required": required} if required else shape


def table_of(settings: "Declared", **members: Any) -> Form:
    """Returns the form of a table of these settings, which reads as a dictionary of those that it sets.

    `members` are further members of the form, such as `finish`.
    """

    def read(table: Node) -> dict[str, Any]:
        """Returns the value of each setting that the table has, by its key."""
        return {name: settings[name].form.read(node) for name, node in table.table(settings).items()}

    return Form(read, table_shape(settings), **members)


def form_of(kind: Any) -> Form:
    """Returns the form for `kind`, which is a field's type, a `Form`, or a form's name as `module.NAME`.

    A type that is `Annotated` with such a name gets that form. Otherwise a struct is a table that merges by
    key, a tuple is a list, and a `Literal` is a choice. msgspec checks any other type, such as a number with
    `Meta` bounds.
    """
    if get_origin(kind) is Annotated and isinstance(kind.__metadata__[0], str):
        kind = kind.__metadata__[0]
    if isinstance(kind, str):
        module, name = kind.split(".")
        kind = getattr(import_module(f"{__package__}.{module}"), name)
    if isinstance(kind, Form):
        return kind
    if hasattr(kind, "__struct_fields__"):
        name = f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"
        return table_of(fields_of(kind), finish=lambda value, node: node.convert(value, kind), name=name)
    if get_origin(kind) is tuple:
        return list_of(form_of(get_args(kind)[0]))
    if allowed := {str(value): value for value in literal_values(kind)}:
        # A value is compared as text, so that 2.4 and "2.4" are the same version.
        numbers = [float(text) for text in allowed if "." in text and text.replace(".", "", 1).isdigit()]
        return Form(
            lambda node: allowed[structs.replace(node, value=str(node.value)).choice(allowed)],
            {"enum": list(dict.fromkeys([*allowed.values(), *allowed, *numbers]))},
        )
    read = Node.flag if kind is bool else lambda node: node.convert(node.value, kind)
    return Form(read, lambda: _shape(kind))


def _shape(kind: Any) -> Shape:
    """Returns the JSON Schema of a setting whose Python type is `kind`.

    Null is left out, since TOML lacks it. Where a list is allowed, so is one item on its own.
    """
    whole = msgspec.json.schema(kind)
    shapes = [shape for shape in whole.get("anyOf", [whole]) if shape != {"type": "null"}]
    shapes += [shape["items"] for shape in shapes if shape.get("type") == "array"]
    return either(*shapes) if len(shapes) > 1 else shapes[0]


class Setting(Generic[T]):
    """The declaration of one key of a table in shaders.toml.

    As an attribute of a `Table` class it gives the key's value, and the docstring below it is its help
    text. Elsewhere it needs `help`.

    `kind` is anything that `form_of` takes. `default` is spelled as in shaders.toml, and None means that
    there is none; `fields_of` gives the field's own default instead. `required` is the error for a table that
    lacks the key.
    """

    def __init__(self, kind: Any, default: object = None, *, help: str = "", required: str = "") -> None:
        self.kind, self.default, self._help, self.required = kind, default, help, required

    def __set_name__(self, owner: type, name: str) -> None:
        """Remembers the class that declares this setting, and its attribute's name there.

        The name is the key that is read from a table. Both serve to find the docstring that is the help text.
        """
        self._owner, self._name = owner, name

    def __get__(self, table: "Table", _: type) -> T:
        """Returns the value that a table gives this setting, or else its default, or else None.

        Like a `cached_property`, it stores the value in the table, and so reads it only once.
        """
        node = table.nodes.get(self._name)
        if not node and self.default is not None:
            node = structs.replace(table.node, value=self.default)
        vars(table)[self._name] = value = node and self.read(node)
        return cast(T, value)

    def read(self, node: Node) -> Any:
        """Returns the finished value of a node that is merged with no other. Raises ConfigError."""
        return self.form.finish(self.form.read(node), node)

    @cached_property
    def form(self) -> Form:
        """How the value is spelled. A form's module is imported only when a project uses the setting."""
        return form_of(self.kind)

    @property
    def help(self) -> str:
        """The help text, in Markdown. Unless it was given, this reads the source file for the docstring."""
        from shader_assets.project.docstrings import attribute_docstrings

        return self._help or attribute_docstrings(self._owner)[self._name]


Declared = Mapping[str, Setting[Any]]
"""Settings by their keys in shaders.toml."""


@cache
def fields_of(struct: Any) -> dict[str, Setting[Any]]:
    """Returns the settings that a struct's fields declare, inherited ones too, by their keys.

    It does not use `msgspec.structs.fields`, which is slow and needs every type imported.
    """
    names, settings = struct.__struct_fields__, dict[str, Setting[Any]]()
    defaults = dict(zip(reversed(names), reversed(struct.__struct_defaults__), strict=False))
    for name, key in zip(names, struct.__struct_encode_fields__, strict=True):
        owner = next(base for base in struct.__mro__ if name in getattr(base, "__annotations__", ()))
        default = defaults.get(name, msgspec.NODEFAULT)
        required = f"it needs `{key}`" if default is msgspec.NODEFAULT else ""
        settings[key] = Setting(owner.__annotations__[name], default, required=required)
        settings[key].__set_name__(owner, name)
    return settings


class Table:
    """A table in shaders.toml whose keys are the `Setting` attributes of a subclass.

    Making one checks the keys, and raises ConfigError. A value is read and checked when its attribute is.
    The class argument `also` names further settings that the table may hold, which are found in `nodes`.
    """

    settings: ClassVar[Declared] = {}

    def __init_subclass__(cls, also: Declared | None = None) -> None:
        """Gathers a subclass's `settings`: its `Setting` attributes, those in `also`, and inherited ones."""
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Setting)}
        cls.settings = {**own, **(also or {}), **cls.settings}

    def __init__(self, node: Node) -> None:
        self.node, self.nodes = node, node.table(self.settings)
        for name, setting in self.settings.items():
            if setting.required and name not in self.nodes:
                node.refuse(setting.required)

    @classmethod
    def shape(cls) -> Shape:
        """Returns the schema of such a table."""
        return table_shape(cls.settings)


def read_fields(struct: Callable[..., T], nodes: Mapping[str, Node]) -> T:
    """Returns a struct of settings, filled from those of `nodes` that are named like its fields."""
    fields = fields_of(struct)
    return struct(**{name: fields[name].read(node) for name, node in nodes.items() if name in fields})
