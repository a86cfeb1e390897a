"""Layouts, which say what a module needs from host code: reflection, manifests, link checks and verdicts."""
