"""Runs over many files that can be stopped, resumed and trusted not to lose anything."""
