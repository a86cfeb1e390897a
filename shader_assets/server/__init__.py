"""The build server: a process that stays after a build, so that the next one starts with all loaded."""
