# snakemake --workflow-profile slurm
# It needs the `slurm` extra, and the checkout, the cache and the results on a shared file system.
executor: slurm
jobs: 32
# How many GPUs the study may hold at once. A served model gets one job for each.
resources:
  gpu: 8
default-resources:
  runtime: 720
  # slurm_account: my-account
  # slurm_partition: my-partition
# A cancelled or pre-empted job starts again from the cache.
retries: 2
latency-wait: 60
rerun-incomplete: true
nolock: true
scheduler: greedy
