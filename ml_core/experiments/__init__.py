"""The comparisons that each paper reports."""
