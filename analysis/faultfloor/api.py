"""Sweeps, and their tables and figures, for a script or a notebook. See docs/api.md."""

from faultfloor.metrics.axes import IncompleteWarning
from faultfloor.metrics.inverse import required_floor
from faultfloor.metrics.latencies import latencies
from faultfloor.metrics.pareto import error_summary, pareto, screening_errors
from faultfloor.metrics.sensitivity import sensitivity
from faultfloor.metrics.speedups import geomeans, intervals, speedups
from faultfloor.report.gallery import Gallery
from faultfloor.report.paper import Chart
from faultfloor.report.points import breakdown_chart, latency_chart, speedup_chart
from faultfloor.report.space import heatmap_chart, pareto_chart, screening_chart, sensitivity_chart
from faultfloor.report.tables import latex_table, save_table
from faultfloor.sweep.archive import archive_sweep
from faultfloor.sweep.driver import run_sweep
from faultfloor.sweep.table import load_sweep

__all__ = [
    "Chart",
    "Gallery",
    "IncompleteWarning",
    "archive_sweep",
    "breakdown_chart",
    "error_summary",
    "geomeans",
    "heatmap_chart",
    "intervals",
    "latencies",
    "latency_chart",
    "latex_table",
    "load_sweep",
    "pareto",
    "pareto_chart",
    "required_floor",
    "run_sweep",
    "save_table",
    "screening_chart",
    "screening_errors",
    "sensitivity",
    "sensitivity_chart",
    "speedup_chart",
    "speedups",
]
