"""The backend that starts a vLLM server inside the job."""
