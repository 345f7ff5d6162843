"""The simulators that turn a configuration into a result."""
