"""Audits: how a system responds to attributes of photos and to edits of them, with intervals and verdicts."""
