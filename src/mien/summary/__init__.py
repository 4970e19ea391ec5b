"""From a result table to people, episodes and a report."""

SMOOTH_S = 0.08  # the default time constant; a smile of 0.3 s survives it
