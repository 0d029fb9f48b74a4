"""The audit formats that were released before today's, each frozen in a folder of its own."""
