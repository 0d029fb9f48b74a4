# The DROID study. README.md beside this file describes every key.
dataset:
  source: lerobot/droid_1.0.1
  revision: 0eabc778f959c54b8c5aa3626cc1128d2d2e54d4
  camera: observation.images.wrist_left
  # The sample comes from the first four video files, about 2 GB, which are downloaded whole.
  # `all` draws from all of DROID, and reads only the byte ranges that the clips need.
  shards: 4
  # `auto` gives the same pixels of this footage for a fraction of the CPU.
  decoder: decord
# 45 random clips of two seconds, each shown to a model as four frames.
clips: {count: 45, seconds: 2, keyframes: 4, seed: 0}
# The true answers: each clip is cropped to hold the gripper, or to be clear of it.
labels: constructed
# The cheap model. A clip is easy if both of its answers are right, and hard otherwise.
referee: {model: "qwen2.5vl:7b", repeats: 2, temperature: 0.7}
# The models that predict easy or hard.
candidates: ["gemma3:27b", "qwen2.5vl:7b"]
models:
  "qwen2.5vl:7b":
    backend: vllm
    weights: Qwen/Qwen2.5-VL-7B-Instruct
    revision: cc594898137f460bfe9f0759e9844b3ce807cfb5
  "gemma3:27b": # Gated, and about 55 GB. Where it cannot run, the study finishes without it.
    backend: vllm
    weights: google/gemma-3-27b-it
