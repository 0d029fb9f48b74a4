# The smallest real run, on the CPU: snakemake --cores 2 --directory .test
dataset: {source: ../examples/simulated-wrist}
clips: {count: 4, keyframes: 1}
labels: constructed
referee: {model: smolvlm-256m}
candidates: [smolvlm-256m]
models:
  smolvlm-256m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-256M-Instruct, max_tokens: 8}
