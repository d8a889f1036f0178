"""Argument parsing and printing for `cgs`."""
