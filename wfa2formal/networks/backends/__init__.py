"""Backends that need no framework, and how to find the calling convention of any tensor program."""
