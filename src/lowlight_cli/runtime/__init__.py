"""Running the model on photos: analysis, tiles, devices, OpenVINO and torch."""
