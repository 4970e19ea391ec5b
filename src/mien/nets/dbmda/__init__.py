"""DB-MDA: YOLOX with dual-branch, multi-dimensional attention in its neck."""
