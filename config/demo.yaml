# The whole pipeline on the CPU, with real small models and simulated footage.
# For real DROID footage from the Hub, replace the next line with:
#   dataset: {source: lerobot/droid_1.0.1, revision: 0eabc778f959c54b8c5aa3626cc1128d2d2e54d4, camera: wrist_left, shards: all}
dataset: {source: examples/simulated-wrist, attribution: "Simulated with MuJoCo for escalation-router. Apache-2.0."}
clips: {count: 24, seconds: 2, keyframes: 2, seed: 0}
labels: constructed
referee: {model: smolvlm-500m, repeats: 2, temperature: 0.7}
candidates: [smolvlm-500m, smolvlm-256m]
routers: [probe]
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8}
  smolvlm-256m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-256M-Instruct, max_tokens: 8}
