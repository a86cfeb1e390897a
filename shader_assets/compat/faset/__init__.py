"""The drop-in for the Faset engine's shader script, and the output format `faset`."""
