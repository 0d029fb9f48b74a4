"""The files in an audit's folder."""
