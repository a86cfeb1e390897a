"""Windows Python under Wine, for testing on Linux. `tools/wine` is the command."""
