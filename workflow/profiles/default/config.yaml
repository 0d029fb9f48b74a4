# Snakemake finds this through the `profiles` link beside the Snakefile.
cores: all
# One model has the GPU at a time. With more GPUs, pass --resources gpu=N.
resources:
  gpu: 1
# The plan decides what is out of date, from content and settings.
rerun-triggers: [mtime]
rerun-incomplete: true
# Snakemake's lock outlives a kill -9. The plan holds one that the kernel releases.
nolock: true
scheduler: greedy
quiet: [reason, host]
