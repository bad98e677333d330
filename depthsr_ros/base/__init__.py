"""What depth is, how settings are declared, atomic files and signals."""
