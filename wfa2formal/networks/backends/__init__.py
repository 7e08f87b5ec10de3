"""Backends other than PyTorch, and how to find the calling convention of any tensor program."""
