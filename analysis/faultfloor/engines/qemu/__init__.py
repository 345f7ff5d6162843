"""The QEMU engine."""
