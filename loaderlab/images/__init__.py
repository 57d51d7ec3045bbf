"""Read image files, and audit folders of them."""
