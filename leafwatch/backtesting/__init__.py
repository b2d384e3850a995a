"""Running the whole loop over a labelled file, with no broker."""
