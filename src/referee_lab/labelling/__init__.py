"""Where people give their answers: the app, and the pages that need no server."""
