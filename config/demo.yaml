# A study and an audit on the CPU, with a real small model and simulated footage.
# The footage, the question and the sample's size were chosen so that there is something to find:
# this model gets nearly half of these clips wrong, and five of the episodes have planted faults.
dataset: {source: examples/simulated-faults, attribution: "Simulated with MuJoCo for escalation-router. Apache-2.0."}

# Where does the cheap model fail? Each clip is cropped to hold the robot's gripper, or to be clear of it.
question: gripper
labels: constructed
clips: {count: 48, seconds: 2, keyframes: 1, seed: 0}
referee: {model: smolvlm-500m, repeats: 2, temperature: 0.7}
models:
  smolvlm-500m: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8, dtype: auto}

# What predicts that, and what would escalating three clips in ten buy?
routers: [probe]
route: {share: 0.3}

# Which episodes can be trained on? These checks need no model. `defaults` would run nine of them.
audit: {checks: [jumps, dark]}
