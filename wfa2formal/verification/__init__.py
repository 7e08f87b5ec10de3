"""Answering queries about the network itself, with an automaton as the guide."""
