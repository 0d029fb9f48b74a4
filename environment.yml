# The environment of the DROID study. From the checkout:
#   micromamba create -f environment.yml && micromamba activate escalation-router
name: escalation-router
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # Triton compiles vLLM's kernels when the server starts.
  - c-compiler
  - cxx-compiler
  # conda-forge has neither snakemake nor decord.
  - pip:
      - -r environment-pins.txt
      - -e .
