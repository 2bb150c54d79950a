"""The ledger, its records as RDF, the graph index, the gate and lineage."""
