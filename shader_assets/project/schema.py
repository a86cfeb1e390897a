"""The JSON Schema of shaders.toml, for editors. It is made from the declarations that the reader uses."""

from typing import Any

from shader_assets.base import documents
from shader_assets.project.forms import Form, Setting, Shape
from shader_assets.project.tables import TopTable


def text() -> bytes:
    """Returns the schema as indented JSON, in draft 7, which editors support best."""
    definitions: Shape = {}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "shaders.toml"}
    top = _expanded(TopTable.shape(), definitions)
    return documents.indented(head | top | {"definitions": definitions})


def _expanded(part: Any, definitions: Shape) -> Any:
    """Returns part of a shape as plain JSON Schema, with each `Form` and `Setting` in it written out.

    A form that has a name is added to `definitions`, and the result refers to it there.
    """
    if isinstance(part, Setting):
        shape = _expanded(part.form, definitions)
        spelled = None if part.default is None else part.form.spell(part.default)
        # An empty list or table is not worth showing, and a struct's fields show their own defaults.
        default = (
            {"default": spelled} if isinstance(spelled, int | float | str | tuple) and spelled != () else {}
        )
        # Draft 7 ignores whatever stands beside a `$ref`.
        return {"description": part.help, **default, **({"allOf": [shape]} if "$ref" in shape else shape)}
    if isinstance(part, Form):
        if part.name not in definitions:
            shape = _expanded(part.shape() if callable(part.shape) else part.shape, definitions)
            if not part.name:
                return shape
            definitions[part.name] = shape
        return {"$ref": f"#/definitions/{part.name}"}
    if isinstance(part, dict):
        shape = {key: _expanded(value, definitions) for key, value in part.items()}
        if "prefixItems" in shape:  # msgspec describes a pair in the words of a later draft.
            shape["items"] = shape.pop("prefixItems")
        return shape
    return [_expanded(item, definitions) for item in part] if isinstance(part, list) else part
