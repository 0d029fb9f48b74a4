"""The backend for any server that speaks OpenAI's chat completions."""
