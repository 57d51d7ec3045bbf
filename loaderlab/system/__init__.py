"""What the library asks of the system: folders, processes, threads and random generators."""
