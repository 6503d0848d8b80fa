"""From estimates to intervals, contrasts, averages, pooled values and bands, once for all metrics.

Each estimate carries a vector, its `spread`. Means and differences of estimates are means and
differences of these. `spread.py` has the two forms that it takes, and `combine.py` the means.
"""
