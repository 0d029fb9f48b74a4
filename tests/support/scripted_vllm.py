"""Takes vLLM's command line and serves scripted replies. Like vLLM, it has a worker that outlives it."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.model_server import ModelServer

worker = subprocess.Popen(["sleep", "600"])
record = {
    "arguments": sys.argv[1:],
    "pids": [os.getpid(), worker.pid],
    "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
}
with Path(os.environ["SCRIPTED_STARTS"]).open("a") as starts:
    starts.write(json.dumps(record) + "\n")
if "--crash" in sys.argv:
    sys.exit("CUDA out of memory")
server = ModelServer(port=int(sys.argv[sys.argv.index("--port") + 1]))
server.delay = float(os.environ.get("SCRIPTED_DELAY", "0"))
server.serve_forever()
