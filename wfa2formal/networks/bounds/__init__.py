"""Sound bounds on a network's outputs over a box of real-valued inputs."""
