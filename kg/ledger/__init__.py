"""The hash-chained ledger, and reading and writing its records."""
