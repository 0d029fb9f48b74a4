"""Audit format 1: its settings, rules, wording and tables.

Stored audits rest on them, so change no result.
"""
