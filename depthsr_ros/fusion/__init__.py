"""The camera's motion, and what earlier frames saw."""
