"""The manual's results: how each is made anew, and what is drawn from them."""

from functools import partial

from faultfloor.experiments import (
    accuracy,
    chases,
    design_space,
    designs,
    evidence,
    floor,
    full_size,
    headlines,
    host,
    instructions,
    investigations,
    old_linux,
    probes,
    replays,
    sampling,
    survey,
    validation,
    virtualization,
)
from faultfloor.experiments.bench import Recipe

RECIPES = {
    "floor": Recipe(floor.store, 1),
    "old-linux": Recipe(old_linux.store_floor, 1, kernels=(64, 32)),
    "old-linux-directory": Recipe(old_linux.store_directory, 1, False, (64,)),
    "old-linux-tree": Recipe(old_linux.store_tree, 20, False, (64,), needs_tree=True),
    "chases": Recipe(chases.store, 1),
    "probes": Recipe(probes.store, 1),
    "evidence": Recipe(evidence.store, 10),
    "hardware": Recipe(instructions.store, 2),
    "sampling": Recipe(sampling.store, 2),
    "replays": Recipe(replays.store, 1, False),
    "survey-quick": Recipe(partial(survey.store, "quick"), 3, False),
    "delivery": Recipe(partial(design_space.store, "delivery"), 1, False),
    "design-space": Recipe(partial(design_space.store, "design-space"), 50),
    "clearing": Recipe(partial(investigations.store, "clearing"), 10),
    "cores": Recipe(partial(investigations.store, "cores"), 35),
    "mitigations": Recipe(partial(investigations.store, "mitigations"), 20),
    "kernel-time": Recipe(partial(investigations.store, "kernel-time"), 5),
    "virtualization": Recipe(virtualization.store, 5, False),
    "host": Recipe(host.store, 20),
    "validation": Recipe(validation.store, 20),
    "designs": Recipe(designs.store, 60),
    "programs": Recipe(full_size.store, 15, False),
    "survey-full": Recipe(partial(survey.store, "full"), 90, False),
}
DRAWINGS = (
    *(each.exhibits for each in (floor, chases, probes, survey, validation, sampling, replays)),
    *(each.exhibits for each in (old_linux, instructions, host, designs, investigations)),
    evidence.exhibits,
    virtualization.exhibits,
    design_space.design_space,
    design_space.delivery,
    headlines.exhibits,
    accuracy.exhibits,
)
