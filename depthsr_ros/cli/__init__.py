"""The `depthsr` command."""
