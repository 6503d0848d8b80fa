"""Simulations with a known truth, none of which is computed by the package."""
