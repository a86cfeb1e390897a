"""The largest input that is accepted, and the longest waits.

docs/reference/limits.md lists these for users.
"""

SOURCE_BYTES = 16 * 2**20
MODULE_BYTES = 64 * 2**20
INCLUDE_DEPTH = 64
INCLUDED_BYTES = 64 * 2**20
INCLUSIONS = 20_000
TYPE_NESTING = 64
CODE_NESTING = 100
"""Brackets, operators, statements or macro calls inside one another, in HLSL that Slang is to compile."""
MACRO_TOKENS = 2_000_000
"""Tokens that the macros of such HLSL may expand to in one compile: a few macros can nest to billions."""
MEMBERS = 100_000
"""Struct members in one module, with every nested struct written out: a few types can nest to billions."""
VARIANTS = 65_536
DECLARED_VARIANTS = 2**63
"""Combinations of axes, where `only_variants` lists few. Host code numbers them in 64 bits."""
COMPILE_SECONDS = 300
MEMORY_BYTES = 8 * 2**30
"""Resident memory of one worker and the programs that it runs. Optimising a huge function can take half."""
SILENT_SECONDS = 60
"""The wait for a download that makes no progress, or a cluster that is silent or has no workers."""
CACHE_LOCK_SECONDS = 20
CACHE_BYTES = 2 * 2**30
