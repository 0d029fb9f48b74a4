# The table of docs/method/results.md: two referees on 17 DROID episodes.
results: results-family-droid-17
dataset: {source: ../shared/data/droid-17, camera: observation.images.wrist_left}
question: gripper
clips: {count: 150, keyframes: 1}
train: {count: 150, share: 0.4} # The default share leaves three episodes to score.
referee: {model: [smolvlm-500m, smolvlm2-500m]}
candidates: [{name: learned, learn: true}]
route: {share: 0.2}
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
  smolvlm2-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, max_tokens: 8, dtype: auto}
