"""Computing on rows that hold whole vectors. Nothing here knows about predictions."""
