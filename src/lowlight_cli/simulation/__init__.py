"""Simulated cameras, light and noise, from which training pairs are made."""
