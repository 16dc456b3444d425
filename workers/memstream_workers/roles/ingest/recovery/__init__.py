"""Rebuilding what Milvus has lost, from the bucket and the log.

It writes rows as ingest does, so it needs every worker stopped. It may be run again at any point.
"""
