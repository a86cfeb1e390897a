"""JSON for people to read and to commit."""

import msgspec


def indented(value: object) -> bytes:
    """Returns a value as JSON with an indent of two spaces and a final line break."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"
