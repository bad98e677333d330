"""The coupled dictionary: features, file format and reconstruction."""
