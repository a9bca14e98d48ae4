"""The networks and the one forward path. Tensors are float32, NCHW, sRGB-encoded RGB, 0 to 1."""
