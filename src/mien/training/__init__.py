"""Recipes, the trainer, calibration and export."""
