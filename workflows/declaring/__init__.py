"""One declaration for each operation, from which every interface is derived."""
