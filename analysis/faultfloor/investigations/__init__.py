"""Four published investigations of the rest of a fault's cost. See docs/investigations.md."""
