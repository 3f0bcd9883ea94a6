project(tiny)
