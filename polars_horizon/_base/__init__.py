"""Errors, limits, files and progress: what every layer may use."""
