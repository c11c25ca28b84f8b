"""Reads and writes files by path or URI: storage, manifests, leases, parts, and the ownership of results."""
