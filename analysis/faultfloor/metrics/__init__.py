"""What is worked out from a sweep's table. `faultfloor.api` gathers it."""
