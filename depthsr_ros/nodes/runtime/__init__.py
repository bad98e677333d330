"""The plumbing that the nodes share."""
