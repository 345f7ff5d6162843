"""The one table: its columns, its rows, and the files that hold it."""
