"""The graph that queries read: a disposable view of the ledger."""
