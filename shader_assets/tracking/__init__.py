"""Keeps track of everything that a build reads from the machine, to tell later whether it has changed."""
