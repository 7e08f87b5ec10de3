"""Automata as files that other tools read."""
