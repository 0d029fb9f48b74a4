"""The kinds of candidate: a prompted model, the learned one, a user's function and a file of scores."""
