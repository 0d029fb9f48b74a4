"""Audit format 2: its settings, rules, wording and tables.

Stored audits rest on them, so change no result.
"""
