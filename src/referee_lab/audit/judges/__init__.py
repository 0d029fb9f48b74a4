"""The tables in which a judge answers: a judge's file, and wanted.csv."""
