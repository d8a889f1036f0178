"""Unknowns from a fleet's recordings: gathering them, naming them, and handing them to teaching."""
