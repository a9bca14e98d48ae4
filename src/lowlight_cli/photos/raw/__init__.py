"""Developing camera RAW files: LibRaw, and what it leaves undone."""
