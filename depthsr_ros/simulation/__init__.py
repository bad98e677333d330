"""Generated scenes and the cameras that observe them."""
