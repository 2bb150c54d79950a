"""Records: looking at data and models: exploration, comparison, explanation and resampling."""
