"""How the commands recognise the files that they wrote themselves."""

EXECUTED = "loaderlab_executed"  # in the metadata of a notebook that `run` wrote
SIGNATURE = '<meta name="generator" content="loaderlab">'  # in a page that may be replaced
COURSE_COPY = "course-copy"  # the folder that the executed notebooks link into
