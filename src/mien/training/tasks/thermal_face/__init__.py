"""The face reader of the shipped thermal model, which learns its points from painted heads."""
