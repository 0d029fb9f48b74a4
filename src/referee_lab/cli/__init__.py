"""The `referee-lab` command, with a module for each subcommand. Only this package imports Snakemake."""
