"""Building a dictionary."""
