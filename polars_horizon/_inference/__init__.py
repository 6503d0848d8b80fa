"""From estimates to intervals, contrasts, averages, pooled values and bands, once for all metrics.

Each estimate carries a vector, `spread`: the influence of each independent unit, or its value in
each bootstrap replicate. Means and differences of estimates are means and differences of these.
Spreads line up by position, apart from the influence values of different cohorts, which `units`
matches.
"""
