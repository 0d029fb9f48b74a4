"""Files of answered time spans: label files, a judge's file, reviews and wanted.csv."""
