"""Enhancing many files: finding inputs, planning outputs, and the worker pipeline."""
