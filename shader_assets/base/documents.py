"""JSON for people to read and to commit."""

import msgspec


def indented(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"
