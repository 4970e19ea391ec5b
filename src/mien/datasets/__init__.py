"""Labelled data on disk to samples."""
