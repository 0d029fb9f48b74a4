# The learned candidate on droid-17, for docs/method/results.md.
results: results-learned-droid-17
dataset: {source: ../shared/data/droid-17, camera: observation.images.wrist_left}
clips: {count: 100, keyframes: 1}
train: {count: 140, share: 0.5} # The default share leaves three episodes to score.
referee: {model: smolvlm-500m}
candidates: [{name: learned, learn: true}]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
