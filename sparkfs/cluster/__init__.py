"""Plumbing around Spark itself: the session, Hadoop paths and Arrow tasks. Nothing here knows of text."""
