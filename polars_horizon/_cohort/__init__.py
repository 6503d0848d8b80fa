"""Predictions of any shape, checked and brought into one: cohorts and scores in time order."""
