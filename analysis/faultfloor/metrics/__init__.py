"""What is worked out from a study's table. `faultfloor.api` gathers it."""
