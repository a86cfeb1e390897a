"""Editing modules. The passes are in `passes/`, and this folder holds what runs them and what they share."""
