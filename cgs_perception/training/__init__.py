"""Everything that fits a bundle."""
