"""From result tables and events to trials, curves and a study's report."""

BASELINE_S = (-1.0, 0.0)  # by default, from each event's onset
