"""Routers, their curves, and the certificate that one of them comes with."""
