"""Learning base weights, and adapting them to a scene."""
