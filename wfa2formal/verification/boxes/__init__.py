"""Real-valued inputs: attacking and bounding a goal over boxes."""
