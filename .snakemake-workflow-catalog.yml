# How the Snakemake workflow catalog shows this workflow.
usage:
  mandatory-flags:
    desc: The rules call the referee-lab package. Create and activate environment.yml first.
    flags:
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
