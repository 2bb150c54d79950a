"""One module for each use case, and the `Workspace` that offers them."""
