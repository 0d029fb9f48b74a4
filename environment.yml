# The environment of the DROID study. From the checkout:
#   micromamba create -f environment.yml && micromamba activate escalation-router
name: escalation-router
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # conda-forge has neither snakemake nor decord. Later vLLMs conflict with lerobot.
  - pip:
      - snakemake==9.27.*
      - huggingface_hub==1.33.*
      - lerobot[dataset]==0.6.1
      - decord2==3.4.*
      - vllm==0.24.0
      - pandas==2.3.*
      - -e .
