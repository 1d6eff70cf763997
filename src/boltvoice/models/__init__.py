"""Model files: finding, fetching, reading and writing them."""
