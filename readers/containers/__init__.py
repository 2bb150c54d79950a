"""Text, workbooks, Parquet and data frames as grids of cells."""
