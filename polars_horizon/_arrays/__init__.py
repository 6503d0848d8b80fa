"""Arrays and scikit-learn estimators, as a way in to the frame methods."""
