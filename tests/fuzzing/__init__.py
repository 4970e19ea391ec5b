"""Fuzzing the parsers that mien has of its own."""
