"""Adding classes to a bundle from a few examples, with no change to its network."""
