"""The light-field paper's models."""
