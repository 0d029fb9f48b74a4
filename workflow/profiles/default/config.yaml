# Snakemake finds this through the `profiles` link beside the Snakefile.
cores: all
# One model has the GPU at a time. With more GPUs, pass --resources gpu=N.
resources:
  gpu: 1
rerun-incomplete: true
# Snakemake's lock outlives a kill -9. The run holds one that the kernel releases.
nolock: true
scheduler: greedy
quiet: [reason, host]
