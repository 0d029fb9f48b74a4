# The whole pipeline on the CPU, with real small models and simulated footage: a study, and an audit.
dataset: {source: examples/simulated-wrist, attribution: "Simulated with MuJoCo for escalation-router. Apache-2.0."}

# The study. For real DROID footage from the Hub, take `dataset` from config.yaml, and remove `audit`.
clips: {count: 16, seconds: 2, keyframes: 1, seed: 0}
labels: constructed
referee: {model: smolvlm-500m, repeats: 2, temperature: 0.7}
candidates: [smolvlm-500m, smolvlm-256m]
routers: [probe]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}
  smolvlm-256m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-256M-Instruct, max_tokens: 8, dtype: auto}

# The audit learns its own referee. Its judge is the simulator's record of the fingers.
audit:
  name: simulated
  checks: [{name: gripper-closed, text: "Is the gripper closed?", passing: ["no"]}]
  clips: {seconds: 0.4, keyframes: 1}
  judge: {file: examples/simulated-wrist-closed.csv}
  learn: true
  ask_referee: false
  max_error: 0.05
