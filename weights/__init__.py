"""The shipped weights, which install as `lowlight_cli.weights`."""
