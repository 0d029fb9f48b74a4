# The DROID study on Ollama: `ollama pull qwen2.5vl:7b` and `ollama pull gemma3:27b` first.
# Start the server with `OLLAMA_CONTEXT_LENGTH=8192 ollama serve`. Its default of 4,096 tokens is too
# small for four images of Qwen2.5-VL, and it drops what does not fit without an error.
# If it merges neighbouring frames of one size, give each model `between_frames: "Next frame:"`.
# These tags are quantized, so this is another referee than the one in config.yaml.
dataset:
  source: lerobot/droid_1.0.1
  revision: 0eabc778f959c54b8c5aa3626cc1128d2d2e54d4
  camera: observation.images.wrist_left
  shards: all # Only the byte ranges that the clips need are read.
clips: {count: 45, seconds: 2, keyframes: 4, seed: 0}
labels: constructed
referee: {model: "qwen2.5vl:7b", repeats: 2, temperature: 0.7}
candidates: ["gemma3:27b", "qwen2.5vl:7b"]
models:
  "qwen2.5vl:7b": {backend: openai, url: "http://127.0.0.1:11434/v1", concurrency: 2, timeout: 600}
  "gemma3:27b": {backend: openai, url: "http://127.0.0.1:11434/v1", concurrency: 2, timeout: 600}
