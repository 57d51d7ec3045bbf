"""The part of `diagnose` that runs inside a job, and writes the recording.

It is copied out and imported by the job's own Python. So it may import only itself, the standard
library of Python 3.10, torch 2.4 and NumPy. It only measures: it must never change a batch or
raise an error of its own.
"""
