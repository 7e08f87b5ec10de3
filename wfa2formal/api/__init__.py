"""The functions and objects that users call. Only this layer joins results to their views."""
