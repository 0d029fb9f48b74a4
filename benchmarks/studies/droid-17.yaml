# The measured run of docs/method/results.md.
results: results-droid-17
dataset: {source: ../shared/data/droid-17, camera: observation.images.wrist_left}
clips: {count: 110, keyframes: 2}
referee: {model: smolvlm-500m}
candidates: [smolvlm-500m, smolvlm-256m]
routers: [probe, agreement]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8}
  smolvlm-256m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-256M-Instruct, max_tokens: 8}
