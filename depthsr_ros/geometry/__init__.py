"""Camera models, rays and point clouds."""
