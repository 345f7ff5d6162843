"""A machine beside its evidence, as `evidence` prints it."""

import pandas as pd

from faultfloor.calibration.review import Review
from faultfloor.report.exhibit import formatted

PUBLISHED = {
    "Probe": "{what}",
    "CPU": "{cpu}",
    "Measured": "{published}",
}
LEFT_OUT = {
    "From the others": "{predicted:,.0f} ({predicted_least:,.0f} to {predicted_most:,.0f})",
    "Error": "{error_percent:+z.0f}%",
}


def with_published(rows: pd.DataFrame) -> pd.DataFrame:
    forms = {"range": "{least:,.0f} to {most:,.0f}", "bound": "at most {most:,.0f}"}
    texts = formatted(rows, forms | {"total": "{measured:,.0f}"}).replace("", None)
    return rows.assign(published=texts.bfill(axis=1)["range"].to_numpy())


def review_tables(review: Review) -> dict[str, pd.DataFrame]:
    """As the command prints them, under their titles."""
    rows = with_published(review.rows)
    rows["verdict"] = rows["agrees"].map({True: "inside", False: "OUTSIDE"})
    templates = PUBLISHED | {"Probe": "{probe}", "Simulated": "{simulated:,.0f}", "": "{verdict}"}
    return {
        "Probes, in cycles": formatted(rows, templates | LEFT_OUT),
        "The stages that each bounds": formatted(
            rows.drop_duplicates("probe"),
            {"Probe": "{probe}", "What": "{what}", "Stages": "{bounds}"},
        ),
        "Stalls that the evidence allows, in cycles": review.stages,
    }
