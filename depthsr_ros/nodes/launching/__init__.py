"""What the launch files do. It runs in the `ros2` command's Python, which has no numba and no bag library."""
