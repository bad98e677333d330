"""From the camera's resolution to the output's."""
