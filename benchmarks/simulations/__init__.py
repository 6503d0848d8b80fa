"""The suites of intervals.py. Each takes a number of data sets and a size, and gives a column."""
