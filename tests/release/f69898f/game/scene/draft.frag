not a shader yet
