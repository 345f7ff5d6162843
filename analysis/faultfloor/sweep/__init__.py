"""From a study to a table with a row for each of its points."""
