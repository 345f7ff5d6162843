"""The names that a profile gives to the kernel, and to cycles that belong to no function."""

TABLE_FILE, NAMES_FILE = "functions", "names.json"
KERNEL = "[kernel]"
IDLE, ENTRY, RETURN, UNKNOWN = "[idle]", "[entry]", "[return]", "[unknown]"
# Each is a name and a file, in the engines' order.
WITHOUT_CODE = [(IDLE, ""), (ENTRY, ""), (RETURN, ""), (UNKNOWN, ""), (UNKNOWN, KERNEL)]
