"""Records as RDF, and users' RDF as records."""
