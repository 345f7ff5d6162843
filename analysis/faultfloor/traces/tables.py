"""A list of addresses, or a table whose first row names its columns."""

import csv
import re
import zlib
from decimal import Decimal, InvalidOperation

import numpy as np

from faultfloor.traces.format import UNKNOWN, VALUES, Source
from faultfloor.traces.samples import (
    FIRST_LINES,
    PAGE,
    Layout,
    Samples,
    UnusableError,
    fetched_by,
    kind_text,
    mode_at,
    x86_kind,
)

# Each role's names, the best first.
COLUMNS = {
    "address": ("address", "addr", "vaddr", "va", "virtual_address", "fault_address", "fault_addr"),
    "process": ("process", "pid", "tgid", "process_id", "tid"),
    "code": ("error_code", "errorcode", "error", "code"),
    "pointer": ("ip", "pc", "rip"),
    "access": ("access", "rw", "r_w", "op", "type", "kind"),
    "write": ("write", "is_write"),
    "page": ("page",),
    "present": ("present", "is_present"),
    "mode": ("mode",),
    "user": ("user", "is_user"),
    "backing": ("backing",),
    "major": ("major", "is_major"),
}
TIME = re.compile(
    r"(time|timestamp|ts|t|elapsed|gap|delta|)_?(ns|nsecs?|us|usecs?|ms|msecs?|s|secs?|seconds|cycles?|)"
)
# By a unit's first letter.
UNITS = {"n": 1, "u": 10**3, "m": 10**6, "s": 10**9, "c": 1}
WORDS = {
    "access": {"read": "r", "load": "r", "write": "w", "store": "w"}
    | dict.fromkeys(("fetch", "exec", "execute", "ifetch", "i"), "x"),
    "mode": {"u": "user", "k": "kernel"},
    "page": {},
    "backing": {"anonymous": "anon"},
}
# For a column of yes and no: the column that it stands for, and its two values.
FLAGS = {
    "write": ("access", "r", "w"),
    "present": ("page", "absent", "present"),
    "user": ("mode", "kernel", "user"),
}
TRUTHS = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}
RESERVED_BIT = 8
# Comments, empty rows, and what bpftrace prints by itself.
NO_ROW = r"[\s,;\"]*$|\s*#|Attach(?:ing|ed) \d+ probe|@|Lost \d+ events"
NUMBER = re.compile(r"(?:0x)?[0-9a-f]{1,16}|\d{17,20}")
# A table that has passed through pandas or R may have a whole number as 70.0.
WHOLE = re.compile(r"(\d+)[.,]0+")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+")
# A line such as `page_fault_user("app-70", address=0x401000, ip=0x401200)`.
CALL = re.compile(r"page_fault_(user|kernel)\((?:\".*[-/](\d+)\")?(.*\baddress=.*)\)\s*")
# So many decimal digits would be no user's address in hexadecimal.
DECIMAL_DIGITS = 13


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.lower().split()
    if '"' not in line:
        return [cell.strip() for cell in line.lower().split(separator)]
    rows = csv.reader([line.lower()], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _radix(name: str, cells: list[str], given: int | None) -> int:
    """That of the numbers which have no 0x."""
    bare = {cell for cell in cells if NUMBER.fullmatch(cell) and not cell.startswith("0x")} - {"0"}
    if given or not bare or not all(map(str.isdigit, bare)):
        return given or 16
    if max(map(len, bare)) >= DECIMAL_DIGITS:
        return 10
    whole_pages = [radix for radix in (10, 16) if all(int(n, radix) % PAGE == 0 for n in bare)]
    if len(whole_pages) == 1 and len(bare) > 1:
        return whole_pages[0]
    raise UnusableError(
        f"the {name} {min(bare)} may be decimal or hexadecimal. Say which, with `trace import "
        "--radix 10` or `--radix 16`, or print addresses with 0x."
    )


class Table(Layout):
    def __init__(
        self,
        found: Source,
        names: list[str],
        separator: str,
        rows: list[str],
        radix: int | None,
        preamble: list[str],
    ) -> None:
        self.found, self.separator, self.width = found, separator, len(names)
        self.preamble = set(preamble)
        ignored = "".join(f"|{re.escape(line)}$" for line in self.preamble)
        self.damaged = re.compile(f"^(?!{NO_ROW}{ignored}).", re.MULTILINE)
        self.columns = {
            role: names.index(best)
            for role, known in COLUMNS.items()
            if (best := next((name for name in known if name in names), None))
        }
        table = [row for row in map(self._cells, rows) if len(row) >= self.width]

        def column(index: int) -> list[str]:
            return [row[index] for row in table]

        addresses = column(self.columns["address"])
        if rounded := [cell for cell in addresses if re.fullmatch(r"\d[.,]\d+e\+\d+", cell)]:
            raise UnusableError(
                f"a spreadsheet has rounded an address to {rounded[0]}. Export them again, with 0x."
            )
        self.radix = (
            10 if any(map(WHOLE.fullmatch, addresses)) else _radix("address", addresses, radix)
        )
        # Such names as `type` and `page` may mean something else.
        for role in WORDS.keys() & self.columns.keys():
            cells = column(self.columns[role])
            if not any(WORDS[role].get(cell, cell) in VALUES[role] for cell in cells):
                self.warn(f"The column `{names[self.columns.pop(role)]}` was not understood.")
        self.unit = self._find_time(names, table)
        self.thousands = self._thousands(column(self.columns["time"])) if self.unit else ""
        used = set(self.columns.values())
        others = (column(index) for role, index in self.columns.items() if role != "time")
        self.has_floats = any(WHOLE.fullmatch(cell) for cells in others for cell in cells)
        self.unused = [name for index, name in enumerate(names) if name and index not in used]

    def _cells(self, line: str) -> list[str]:
        return _cells(line, self.separator)

    def _thousands(self, times: list[str]) -> str:
        """What separates the thousands of these times, if anything does."""
        for time in times:
            marks = re.findall("[.,]", time)
            if len(marks) > 1:
                return str(marks[0])
        commas = [time for time in times if "," in time]
        if commas and self.separator != ";" and all(map(GROUPED.fullmatch, commas)):
            raise UnusableError(
                f"the comma of the time {commas[0]} may separate thousands or decimals. Write the "
                "times without commas."
            )
        return ""

    def _find_time(self, names: list[str], table: list[list[str]]) -> int:
        """Returns its unit, or 0 if there is none."""
        times = [
            (i, time) for i, name in enumerate(names) if name and (time := TIME.fullmatch(name))
        ]
        for index, time in sorted(times, key=lambda each: not each[1][2]):
            unit = time[2][:1]
            # As perf and ftrace print seconds.
            if not unit and all(re.fullmatch(r"\d+[.,]\d{4,}", row[index]) for row in table):
                unit = "s"
            if unit:
                self.columns["time"], self.gives_gaps = index, time[1] in ("gap", "delta")
                self.in_cycles = unit == "c"
                return UNITS[unit]
            self.warn(
                f"The column `{time[0]}` has no unit, so it was not used. Call it `{time[0]}_ns`, "
                "or end its name in `_us`, `_ms`, `_s` or `_cycles`."
            )
        return 0

    def begin(self, first: Samples) -> None:
        found = self.found
        found.source = "a table" if self.width > 1 else "a list of addresses"
        found.not_recorded += [] if "process" in self.columns else ["process"]
        found.not_recorded += [] if self.unit else ["gap"]
        if self.unit and self.in_cycles:
            found.unit, found.timing = "cycles", "elapsed"
        if self.unused:
            found.provenance["unused_columns"] = ", ".join(self.unused)[:1000]

    def is_filler(self, line: str) -> bool:
        return not self.damaged.match(line)

    def _address(self, cell: str) -> int:
        address = int(cell, 16 if cell.startswith("0x") else self.radix)
        if not -(1 << 63) <= address < 1 << 64:
            raise ValueError
        return address % (1 << 64)

    def _kind(self, row: dict[str, str], address: int) -> str:
        kind = {}
        if row.get("pointer") and NUMBER.fullmatch(row["pointer"].removeprefix("-")):
            pointer = self._address(row["pointer"])
            kind["mode"] = mode_at(pointer)
        else:
            pointer = None
        for flag, (name, *values) in FLAGS.items():
            if row.get(flag):
                kind[name] = values[TRUTHS[row[flag]]]
        if pointer and address in fetched_by(pointer):
            kind["access"] = "x"
        if text := row.get("code"):
            code = int(text, 16 if text.startswith("0x") else 10)
            if code & RESERVED_BIT and text.isdigit():
                raise UnusableError(f"the error code {text} seems hexadecimal. Print it with 0x.")
            kind |= zip(VALUES, x86_kind(code), strict=False)
        for name, words in WORDS.items():
            if (word := row.get(name)) and word != UNKNOWN:
                kind[name] = VALUES[name][VALUES[name].index(words.get(word, word))]
        return kind_text(**kind)

    def _fault(self, line: str) -> tuple[int, int, str, str, int]:
        cells = self._cells(line)
        if len(cells) < self.width or any(cells[self.width :]):
            raise ValueError
        row = {role: cells[index] for role, index in self.columns.items()}
        digits = row.pop("time", "0").replace(self.thousands, "").replace(",", ".")
        time = int(Decimal(digits) * self.unit)
        for role, cell in row.items() if self.has_floats else ():
            row[role] = whole[1] if (whole := WHOLE.fullmatch(cell)) else cell
        address = self._address(row["address"])
        if not 0 <= time < 1 << 63:
            raise ValueError
        owner = row.get("process") or "0"
        process = int(owner) if owner.isdecimal() else zlib.crc32(owner.encode())
        return (
            process,
            time,
            f"{address:x}",
            self._kind(row, address),
            TRUTHS[row.get("major") or "0"],
        )

    def read(self, lines: str) -> Samples:
        faults, between = [], [""]
        for line in lines.split("\n")[:-1]:
            try:
                if line.startswith("#"):
                    raise ValueError
                faults.append(self._fault(line))
                between.append("")
            except (ValueError, KeyError, OverflowError, InvalidOperation, csv.Error):
                between[-1] += line + "\n"
        process, time, address, kind, major = list(zip(*faults, strict=True)) or [()] * 5
        times = np.array(time, np.int64)
        return Samples(process, process, times, list(address), list(kind), sum(major), between)


class Calls(Table):
    """Faults as a script of bpftrace's may print them: like calls, with named fields."""

    def __init__(self, found: Source, rows: list[str], radix: int | None) -> None:
        self.names = list(self._fields(rows[0]))
        super().__init__(found, self.names, ",", rows, radix, [])
        self.damaged = re.compile(r"^page_fault_", re.MULTILINE)

    @staticmethod
    def _fields(line: str) -> dict[str, str]:
        if not (call := CALL.fullmatch(line.lower())):
            return {}
        task = {"pid": call[2]} if call[2] else {}
        return {"mode": call[1], **task, **dict(re.findall(r"(\w+)=([^\s,]+)", call[3]))}

    def _cells(self, line: str) -> list[str]:
        fields = self._fields(line)
        return [fields[name] for name in self.names if name in fields]


def find_calls(lines: str, found: Source, radix: int | None) -> Layout | None:
    rows = [row for row in lines.split("\n", FIRST_LINES)[:-1] if CALL.fullmatch(row)]
    return Calls(found, rows, radix) if rows else None


def _names(line: str) -> tuple[list[str], str] | None:
    """The columns and what separates them, if `line` names an address among them."""
    line = line.removeprefix("#")
    for separator in (",", ";", "\t", "|", " "):
        cells = _cells(line, separator)
        names = [re.sub(r"\W+", "_", cell.replace("µ", "u")).strip("_") for cell in cells]
        if set(names) & set(COLUMNS["address"]) and not any(
            re.match(r"\d|.*[=:]", cell) for cell in cells
        ):
            return names, separator
    return None


def _is_from_perf(rows: list[str]) -> bool:
    """`perf script` prints addresses, pointers and call chains as such a list, in fixed widths."""
    if not all(re.fullmatch(r"(?=.{16,17}$)\s+(?:[0-9a-f]{1,12}|\w{16})", row) for row in rows):
        return any(re.fullmatch(r"\t.{16}", row) for row in rows)
    # Many numbers in hexadecimal would have a letter among them.
    return len(set(rows)) < 8 or not all(row.strip().isdigit() for row in rows)


def find_table(lines: str, found: Source, radix: int | None) -> Layout | None:
    first = [line for line in lines.split("\n", FIRST_LINES)[:-1] if len(line) < 10_000]
    for number, line in enumerate(first):
        if re.search("(?i)addr|va", line) and (heading := _names(line)):
            rows = [row for row in first[number + 1 :] if not re.match(NO_ROW, row)]
            if any(re.search(r"\d", row) for row in rows):
                return Table(found, *heading, rows, radix, first[: number + 1])
        elif re.search(r"(?<!\w)(?:0x)?[0-9a-f]{6,}", line) and not line.startswith("#"):
            break

    rows = [row for row in first if not re.match(NO_ROW, row)]
    numbers = [row for row in rows if NUMBER.fullmatch(row.strip(' \t"').lower())]
    if 2 * len(numbers) <= len(rows) or (not radix and _is_from_perf(numbers)):
        return None
    return Table(found, ["address"], ",", numbers, radix, [])
