"""Text → terms, on Arrow arrays, without Spark."""
