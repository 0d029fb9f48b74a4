"""What the Snakemake rules stand on: the plan, the checks before a run, and the stages that span packages."""
