"""Reading and copying bags."""
