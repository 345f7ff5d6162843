"""The manual's measured tables and figures: how each is simulated, stored and drawn."""
