"""What the caller asked for, resolved against the schema. Nothing here reads data."""
