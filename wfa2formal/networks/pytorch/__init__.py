"""The backend for PyTorch modules: how to call one, and how to resume it from a state."""
