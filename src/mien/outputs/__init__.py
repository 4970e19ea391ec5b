"""Tables and annotated pictures."""
