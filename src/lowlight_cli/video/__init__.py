"""Clips: decoding and encoding them, a steady treatment, and merging their frames."""
