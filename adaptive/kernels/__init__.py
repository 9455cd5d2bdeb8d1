"""Compiled loops over plain arrays: no checks, no I/O and no allocation."""
