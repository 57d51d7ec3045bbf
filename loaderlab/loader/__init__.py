"""image_loader and its cache."""
