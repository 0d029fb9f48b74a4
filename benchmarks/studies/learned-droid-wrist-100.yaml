# The table of docs/method/results.md, on other footage: 100 DROID episodes at 88x50.
results: results-learned-droid-wrist-100
dataset: {source: ../shared/data/droid-wrist-100}
clips: {count: 150, keyframes: 1}
train: {count: 200}
referee: {model: smolvlm-500m}
candidates: [{name: learned, learn: true}]
route: {share: 0.2}
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
