"""The mien command."""
