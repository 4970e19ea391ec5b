"""Array work that training and inference share."""
