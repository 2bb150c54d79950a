"""Files in, typed rows out."""
