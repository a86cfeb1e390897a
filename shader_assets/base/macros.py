"""Reads macros as command lines spell them."""

from collections.abc import Iterable


def from_words(words: Iterable[str]) -> dict[str, object]:
    """Returns the value of each macro among words such as `FOG` and `LIGHTS=4`. A bare name has 1."""
    parts = (word.partition("=") for word in words)
    return {name.strip(): value if equals else 1 for name, equals, value in parts}
