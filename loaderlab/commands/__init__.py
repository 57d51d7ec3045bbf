"""The `loaderlab` command, and those of its commands that need no lessons."""
