# A study of your own footage. README.md beside this file describes every key.
# Paths start at the folder in which you run `referee-lab run`.

dataset:
  source: videos # A folder of videos, a LeRobot folder, or a Hub id.
  # camera: observation.images.top   # Only if a LeRobot dataset has several.
  # attribution: "Who recorded it, and under which licence."

# `gripper` (a robot's), `hands` (the wearer's), or your own. A list asks several.
#   question: {name: cup-visible, text: "Is a cup visible?", answers: ["yes", "no"]}
question: gripper

# `referee-lab label` opens an app in which you label a sample into this file.
# To have a stronger model label the sample instead, write labels: {model: strong}.
labels: labels.csv

# The size of the sample.
clips: {count: 200, seconds: 2, keyframes: 4}

referee: {model: small}
# candidates: [strong]   # Models that are asked to predict which clips are hard.
# train: {count: 1000}   # A training split, from other episodes.
# routers: [probe]       # A probe on image embeddings. It needs the `local` extra.
# escalate_to: strong    # Answers the clips that are escalated.

# `referee-lab run audit` decides all of this footage, from your answers about part of it.
# audit: {judge: people, learn: true, max_error: 0.05}

# `referee-lab run route` escalates this share of later footage, by the study's best router.
# With about a thousand labelled episodes, {max_error: 0.05} gets a promise instead.
route: {share: 0.2}

models:
  # On the CPU, with the `local` extra. It takes seconds for each keyframe.
  small: {backend: transformers, weights: HuggingFaceTB/SmolVLM-500M-Instruct, max_tokens: 8}
  # strong: {backend: openai, url: "http://127.0.0.1:8000/v1", name: served-name, api_key_env: MY_KEY}
