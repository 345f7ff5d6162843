"""The runs of each investigation, at its quick size and its full one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

Values = Mapping[str, object]


@dataclass(frozen=True)
class Run:
    """`case` names the work and `setting` what is compared on it."""

    case: str
    setting: str
    workload: str
    values: Values = field(default_factory=dict)
    design: str = "baseline"
    cores: int = 1
    engine: str = "gem5"
    machine: str | None = None
    """Where a published figure is for one machine."""

    @property
    def name(self) -> str:
        words = f"{self.case} {self.setting} {self.design} {self.cores} {self.engine}"
        return "-".join(words.replace(",", "").lower().split())


def _sizes(**sizes: int) -> dict[str, object]:
    return {f"workload.{name}": size for name, size in sizes.items()}


def _on(*names: str) -> dict[str, object]:
    return {f"kernel.{name}": True for name in names}


SWITCHABLE: dict[str, object] = {"kernel.build": "switchable"}
POLICIES: dict[str, dict[str, object]] = {
    "on demand": {},
    "idle, cached": {"kernel.clearing": "idle-cached"},
    "idle, uncached, discarded": {"kernel.clearing": "idle-discard"},
    "idle, uncached, used": {"kernel.clearing": "idle-uncached"},
    "uncached idle task": {"kernel.clearing": "idle-uncached"} | _on("uncached_idle"),
}
MITIGATIONS = {
    "none": {},
    "pti": _on("pti"),
    "pti without PCID": _on("pti") | {"mmu.pcid": False},
    "verw": _on("verw"),
    "thunks": _on("return_thunks"),
    "memcg": _on("memcg"),
    "thunks and memcg": _on("return_thunks", "memcg"),
    "all four": _on("pti", "verw", "return_thunks", "memcg"),
}
DESIGNS = (
    *("descriptor-cache", "fast-iret", "frame-buffer", "early-redirect", "fred"),
    *("hw-minor-fault", "zero-engine", "ideal"),
)
# Haswell's L3 and eight L2s hold 10 MiB.
DIRTY_KIB = 11_264


def clearing(full: bool) -> Iterator[Run]:
    cases = {"4 lines": _sizes(bursts=1, steps=2, pages=8, working_kib=16, idle_us=100)}
    if full:
        cases = {"4 lines": {}, "64 lines": _sizes(lines=64), "no L3": {"cache.l3.size_kib": 0}}
    for setting, policy in POLICIES.items():
        for case, sizes in cases.items():
            yield Run(case, setting, "idle-bursts", SWITCHABLE | sizes | policy)
    for case, sizes in cases.items():
        yield Run(case, "zero-engine", "idle-bursts", SWITCHABLE | sizes, "zero-engine")


def cores(full: bool) -> Iterator[Run]:
    fill = _sizes(pages=256, dirty_kib=DIRTY_KIB) if full else _sizes(pages=24)
    execs = _sizes(execs=2 if full else 1)
    work = [
        ("zero-fill", "threads", "fill-rate", fill),
        ("zero-fill", "processes", "fill-rate", fill | _sizes(processes=1)),
        ("exec", "static", "exec-rate-static", execs),
        *[("exec", "dynamic", "exec-rate-dynamic", execs)] * full,
    ]
    for case, setting, workload, sizes in work:
        for count in (1, 2, 4, 8) if full else (1, 2):
            yield Run(case, setting, workload, SWITCHABLE | sizes, cores=count)
    sizes = _sizes(pages=128, processes=8) if full else _sizes(pages=16, processes=2)
    for setting, values in {"each mapping": {}, "each page too": _on("page_entries")}.items():
        for count in (1, 4) if full else (1,):
            yield Run("shared-map", setting, "shared-map", SWITCHABLE | sizes | values, cores=count)


def mitigations(full: bool) -> Iterator[Run]:
    work = {"zero-fill": _sizes(pages=256 if full else 32), "null-syscall": _sizes(calls=200)}
    if full:
        work |= {"zero-page": _sizes(faults=200, warmup=100), "alloc-churn": {}}
    for workload, sizes in work.items():
        for setting in MITIGATIONS if full else ("none", "all four"):
            yield Run(workload, setting, workload, SWITCHABLE | sizes | MITIGATIONS[setting])
    for design in DESIGNS if full else ("fast-iret",):
        for setting in ("none", "thunks and memcg", "all four") if full else ("none", "all four"):
            if design != "fred" or "kernel.pti" not in MITIGATIONS[setting]:
                values = SWITCHABLE | work["zero-fill"] | MITIGATIONS[setting]
                yield Run("zero-fill", setting, "zero-fill", values, design)


def kernel_time(full: bool) -> Iterator[Run]:
    kernels: dict[str, dict[str, object]] = {
        "no fault-around": {"kernel.fault_around_pages": 1},
        "usual": {},
    }
    if full:
        kernels |= {
            "switchable": SWITCHABLE,
            "page entries": _on("page_entries"),
            "distribution": {"kernel.build": "distribution"} | _on("verw", "memcg"),
        }
    for setting, values in kernels.items():
        sizes = _sizes(files=2 if full else 1) | {"guest.bits": 64}
        yield Run("kbuild-compile", setting, "kbuild-compile", sizes | values, engine="qemu")
    loops = [("haswell", "qemu"), ("core-duo", "qemu"), *[("haswell", "gem5")] * full]
    for build in ("usual", "leanest") if full else ("usual",):
        for machine, engine in loops:
            chosen = {"kernel.build": build}
            yield Run(machine, build, "zero-page", chosen, engine=engine, machine=machine)


PLANS: dict[str, Callable[[bool], Iterator[Run]]] = {
    "clearing": clearing,
    "cores": cores,
    "mitigations": mitigations,
    "kernel-time": kernel_time,
}
