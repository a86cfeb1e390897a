"""Turns a project into the steps of a build, and chooses among them."""
