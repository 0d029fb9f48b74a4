# The DROID study. README.md beside this file describes every key.
dataset:
  source: lerobot/droid_1.0.1
  revision: 0eabc778f959c54b8c5aa3626cc1128d2d2e54d4
  camera: observation.images.wrist_left
  # The first four video files, about 2 GB, downloaded whole. `shards: all` draws from all of DROID and
  # reads only the byte ranges that the clips need: prefer it for a small study or a slow line. It also
  # gives the sample of studies that were run with it before, and so their cached replies.
  shards: 4
  # `auto` gives the same pixels of this AV1 footage for a fraction of the CPU: prefer it for a large study.
  decoder: decord
clips: {count: 45, seconds: 2, keyframes: 4, seed: 0}
labels: constructed
referee: {model: "qwen2.5vl:7b", repeats: 2, temperature: 0.7}
candidates: ["gemma3:27b", "qwen2.5vl:7b"]
models:
  "qwen2.5vl:7b":
    backend: vllm
    weights: Qwen/Qwen2.5-VL-7B-Instruct
    revision: cc594898137f460bfe9f0759e9844b3ce807cfb5
  "gemma3:27b": # Gated, and about 55 GB. Where it cannot run, the study finishes without it.
    backend: vllm
    weights: google/gemma-3-27b-it
