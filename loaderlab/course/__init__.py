"""Run, copy and report on the lessons. Only the command line and `helpers` import this."""
