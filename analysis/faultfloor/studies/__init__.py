"""A study's file, or a command's arguments, and the points that they expand into."""
