"""Colour guidance: the picture chooses among measured surfaces, and never shapes one."""
