"""Showing, tracing, proving and exporting what is stored."""
