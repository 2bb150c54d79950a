"""The types of record, whose markers drive storage, RDF and lineage."""
