"""`read_rgb` and `scan_images`, with one module for each file format that they read."""
