"""The types of the values that passes take as parameters. msgspec checks their bounds."""

from typing import Annotated

from msgspec import Meta

Word = Annotated[int, Meta(ge=0, lt=2**32)]
"""A number that fits one word of SPIR-V."""
Name = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
"""Text that a SPIR-V string can hold."""
Operand = bool | int | float | str
DecorationValue = Operand | tuple[Operand, ...]
"""A decoration's operands as users write them: `true` for none, one operand, or a list of several."""
