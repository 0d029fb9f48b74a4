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
    "vllm": {name: value for name, value in os.environ.items() if name.startswith("VLLM_")},
    "weights_held": [file.name for file in Path(os.environ.get("HF_HOME", "absent")).rglob("*.safetensors")],
}
with Path(os.environ["SCRIPTED_STARTS"]).open("a") as starts:
    starts.write(json.dumps(record) + "\n")
if "--crash" in sys.argv:
    print("WARNING 01-01 [cuda.py:1] ImportError: an optional kernel is missing")
    print("(EngineCore pid=2) ERROR 01-01 [core.py:9] torch.OutOfMemoryError: CUDA out of memory")
    print('(APIServer pid=1)   File "utils.py", line 1, in wait_for_engine_startup\n' * 60, flush=True)
    sys.exit("RuntimeError: Engine core initialization failed. See root cause above.")
server = ModelServer(port=int(sys.argv[sys.argv.index("--port") + 1]))
server.delay = float(os.environ.get("SCRIPTED_DELAY", "0"))
server.serve_forever()
