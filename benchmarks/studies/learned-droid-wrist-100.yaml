# The learned candidate on droid-wrist-100, for docs/method/results.md.
results: results-learned-droid-wrist-100
dataset: {source: ../shared/data/droid-wrist-100}
clips: {count: 130, keyframes: 1}
train: {count: 270}
referee: {model: smolvlm-500m}
candidates: [{name: learned, learn: true}]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
