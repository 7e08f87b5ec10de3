"""A module per command, holding a function of the same name.

They import the library inside that function, which keeps `--help` quick.
"""
