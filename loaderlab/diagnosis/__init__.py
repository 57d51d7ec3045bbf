"""diagnose: where a loader's time goes, what to try, and whether the job waits for its data.

`probe` runs inside the job and writes a recording. `job` and `loop` run a command or a loader with
it. The other modules are passes over the recording, which end in `report` or `job_report`.
"""
