"""Arrays in, arrays out: preprocessing, models, validation and diagnostics."""
