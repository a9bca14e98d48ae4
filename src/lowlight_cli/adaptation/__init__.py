"""`lowlight adapt`: learning a scene from a folder, and installing it in a model."""
