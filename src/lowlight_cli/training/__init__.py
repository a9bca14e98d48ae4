"""`lowlight learn`: examples, losses, phases and the optimiser."""
