"""What the library asks of the system: files, processes, threads, devices and generators."""
