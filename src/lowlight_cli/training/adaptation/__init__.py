"""Fitting a head and a black level to one camera: the BL paper's adaptation, for ten photos."""
