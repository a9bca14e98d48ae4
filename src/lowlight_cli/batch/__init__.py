"""Enhancing many files: inputs, the plan, the record, one file's work, and its runner."""
