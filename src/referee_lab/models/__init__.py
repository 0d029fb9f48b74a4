"""Asking models: the client, the servers behind it and the reply cache."""
