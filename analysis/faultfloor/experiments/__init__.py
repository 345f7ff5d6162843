"""The studies that commands build, each with the report that it writes beside its table."""

INVESTIGATIONS = ("clearing", "cores", "mitigations", "kernel-time")
