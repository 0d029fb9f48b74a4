# The learned candidate on egohands-400, for docs/method/results.md.
results: results-learned-egohands-400
dataset: {source: ../shared/data/egohands-400/videos}
question: hands
labels: ../shared/data/egohands-400/labels.csv
clips: {count: 100, keyframes: 1}
train: {count: 120, share: 0.3} # Two videos on each side.
referee: {model: smolvlm-500m}
candidates: [{name: learned, learn: true}]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
