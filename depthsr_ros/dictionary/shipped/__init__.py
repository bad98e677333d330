"""The dictionaries, as package data."""
