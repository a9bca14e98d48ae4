"""Running the model on a photo of any size: device, precision, analysis and tiles."""
