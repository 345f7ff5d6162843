"""Page-fault entry and return costs on simulated x86 machines."""

__version__ = "0.2.0"
