"""The statistics of an audit, on arrays alone. docs/method/audit.md has the proofs.

Stored audits replay this code, so no result may change for any `Promises` that a released format uses.
"""
