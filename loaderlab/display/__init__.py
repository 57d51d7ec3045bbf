"""What the library shows: figures as text, progress bars, charts, and notes in a notebook."""
