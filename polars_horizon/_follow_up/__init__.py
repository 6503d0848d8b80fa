"""A study as handles on a sheet: who is followed, with what weight, and who is at risk when."""
