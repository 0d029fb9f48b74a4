# A family of evals on DROID: three questions by two referees. README.md beside this file describes every key.
results: results-family
dataset:
  source: lerobot/droid_1.0.1
  revision: 0eabc778f959c54b8c5aa3626cc1128d2d2e54d4
  camera: observation.images.wrist_left
  shards: 4
# For each question, 200 scored clips, and 600 from other episodes to learn from.
clips: {count: 200, seconds: 2, keyframes: 4, seed: 0}
train: {count: 600}
question:
  - gripper         # Is it in view? Each clip is cropped to hold it, or to be clear of it.
  - gripper-closed  # The truth is the gripper's own sensor.
  - succeeded       # A whole episode and its instruction. The truth is the dataset's flag.
referee: {model: ["qwen2.5vl:7b", "gemma3:27b"], repeats: 2, temperature: 0.7}
# Each model also predicts its own mistakes, and the other's.
candidates: ["qwen2.5vl:7b", "gemma3:27b", {name: learned, learn: true}]
models:
  "qwen2.5vl:7b":
    backend: vllm
    weights: Qwen/Qwen2.5-VL-7B-Instruct
    revision: cc594898137f460bfe9f0759e9844b3ce807cfb5
  "gemma3:27b": # Gated, and about 55 GB. Where it cannot run, the family is built without its rows.
    backend: vllm
    weights: google/gemma-3-27b-it
