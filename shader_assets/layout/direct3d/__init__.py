"""Direct3D 12's own rules for layouts: how stages link, and what a host relies on."""
