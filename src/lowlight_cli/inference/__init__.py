"""Running the model on a photo of any size: analysis, tiles, devices and runtimes."""
