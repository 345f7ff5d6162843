"""Each investigation's tables and figures, by its name."""

from collections.abc import Callable

from faultfloor.artifact.exhibit import Exhibits
from faultfloor.investigations import clearing, cores, kernel_time, mitigations
from faultfloor.investigations.runs import Findings

EXHIBITS: dict[str, Callable[[Findings, str], Exhibits]] = {
    "clearing": clearing.exhibits,
    "cores": cores.exhibits,
    "mitigations": mitigations.exhibits,
    "kernel-time": kernel_time.exhibits,
}
