"""Builds of our own parts, cached by the hash of their inputs."""
