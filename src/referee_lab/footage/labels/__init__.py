"""Reading and writing files of labelled time spans."""
