"""What lowlight keeps on disk: the file container, weights, scenes, and their migrations."""
