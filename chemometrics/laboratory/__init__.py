"""The arithmetic of reference methods: peaks, glycans and stability."""
