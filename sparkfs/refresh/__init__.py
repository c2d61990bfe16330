"""Train again as a corpus changes: the store of analyzed documents, drift, and the quality gate."""
