"""The files of the labelling page, which are served as they are."""
