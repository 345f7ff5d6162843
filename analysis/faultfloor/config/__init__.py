"""Machines, designs and workloads, resolved into one validated configuration."""
