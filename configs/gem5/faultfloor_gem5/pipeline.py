"""Gives an O3 CPU the machine's widths, queues, units and predictor."""

from typing import Any

from m5.objects import (
    LTAGE,
    BranchPredictor,
    FUDesc,
    FUPool,
    IQUnit,
    OpDesc,
    ReturnAddrStack,
    SIMD_Unit,
    SimpleBTB,
    TournamentBP,
)

from .setup import Setup

PREDICTORS = {"tage": LTAGE, "tournament": TournamentBP}

# gem5 keeps its microcode's temporaries in the register files too.
MICROCODE_REGISTERS = 24


def _unit(count: int, *operations: tuple[str, int], unpipelined: tuple[str, ...] = ()) -> Any:
    return FUDesc(
        count=count,
        opList=[
            OpDesc(opClass=name, opLat=latency, pipelined=name not in unpipelined)
            for name, latency in operations
        ],
    )


def _units(setup: Setup) -> Any:
    add, multiply, divide = (setup[f"units.fp_{op}_cycles"] for op in ("add", "multiply", "divide"))
    return FUPool(
        FUList=[
            _unit(setup["units.int_alu"], ("IntAlu", 1), ("System", 1)),
            # gem5 divides in a microcode loop, a bit or two at each step.
            _unit(
                setup["units.int_multiply"],
                ("IntMult", setup["units.int_multiply_cycles"]),
                ("IntDiv", 1),
            ),
            _unit(
                setup["units.fp"],
                *[(f"Float{op}", add) for op in ("Add", "Cmp", "Cvt", "Misc")],
                *[(f"Float{op}", multiply) for op in ("Mult", "MultAcc")],
                *[(f"Float{op}", divide) for op in ("Div", "Sqrt")],
                unpipelined=("FloatDiv", "FloatSqrt"),
            ),
            SIMD_Unit(count=setup["units.simd"]),
            _unit(setup["units.load"], ("MemRead", 1), ("FloatMemRead", 1), ("InstPrefetch", 1)),
            _unit(setup["units.store"], ("MemWrite", 1), ("FloatMemWrite", 1)),
        ]
    )


def configure_pipeline(cpu: Any, setup: Setup) -> None:
    cpu.fetchWidth = cpu.decodeWidth = cpu.renameWidth = setup["core.width"]
    cpu.dispatchWidth = cpu.commitWidth = setup["core.width"]
    cpu.issueWidth = setup["core.issue_width"]
    cpu.numROBEntries = setup["core.rob_entries"]
    cpu.LQEntries = setup["core.load_queue"]
    cpu.SQEntries = setup["core.store_queue"]
    cpu.numPhysIntRegs = setup["core.int_registers"] + MICROCODE_REGISTERS
    # Each 128-bit register is two of gem5's.
    cpu.numPhysFloatRegs = 2 * setup["core.fp_registers"] + MICROCODE_REGISTERS
    cpu.instQueues = [IQUnit(numEntries=setup["core.scheduler_entries"], fuPool=_units(setup))]

    depth = setup["core.frontend_depth"]
    cpu.decodeToRenameDelay = depth // 2
    cpu.fetchToDecodeDelay = depth - depth // 2
    cpu.forwardComSize = cpu.backComSize = depth + 5
    cpu.trapLatency = setup["core.trap_cycles"]
    # Addresses 8 bytes apart, as on a stack, do not alias.
    cpu.LSQDepCheckShift = 0

    cpu.branchPred = BranchPredictor(
        conditionalBranchPred=PREDICTORS[setup["predictor.kind"]](),
        btb=SimpleBTB(
            numEntries=setup["predictor.btb.entries"], associativity=setup["predictor.btb.ways"]
        ),
        ras=ReturnAddrStack(numEntries=setup["predictor.return_stack"]),
    )
