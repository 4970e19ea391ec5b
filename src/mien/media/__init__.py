"""Files to frames. Knows no model."""
