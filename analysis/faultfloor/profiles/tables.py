"""A profile, and the difference between two, as tables."""

import pandas as pd

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.profiles.functions import ENTRY, RETURN
from faultfloor.profiles.store import Profile

KEY = ["function", "file"]


@checked_call
def flat_profile(profile: Profile) -> pd.DataFrame:
    """A row for each function, by its own cycles. `entries` counts calls and jumps to it."""
    contexts = pd.DataFrame(dict(profile.contexts))
    names = pd.DataFrame(profile.functions, columns=KEY)
    table = names.join(contexts.groupby("function")[["cycles", "entries"]].sum(), how="inner")
    table = table.groupby(KEY, as_index=False).sum().query("cycles > 0 or entries > 0")
    table.insert(3, "percent", 100 * table["cycles"] / max(table["cycles"].sum(), 1))
    return table.sort_values(["cycles", *KEY], ascending=[False, True, True], ignore_index=True)


def _with_change(table: pd.DataFrame) -> pd.DataFrame:
    change = table["after"] - table["before"]
    return table.assign(
        change=change, percent=100 * change / table["before"].where(lambda n: n > 0)
    )


@checked_call
def diff_profiles(before: Profile, after: Profile) -> pd.DataFrame:
    """From most grown to most shrunk. `percent` is NaN for a function that is new."""
    return diff_flat_profiles(flat_profile(before), flat_profile(after))


def flat_instructions(profile: Profile) -> pd.DataFrame:
    """A row for each function that retired instructions."""
    if profile.instructions is None:
        raise BadInputError("a profile of the first release has no instructions. Run it again.")
    counts = pd.Series(profile.instructions, name="instructions").groupby(
        pd.Series(profile.contexts.function)
    )
    table = pd.DataFrame(profile.functions, columns=KEY).join(counts.sum(), how="inner")
    return table.groupby(KEY, as_index=False).sum().query("instructions > 0")


def diff_instructions(before: Profile, after: Profile) -> pd.DataFrame:
    """As `diff_profiles`, of instructions in place of cycles."""
    old, new = flat_instructions(before), flat_instructions(after)
    return diff_flat_profiles(old, new, column="instructions")


def diff_flat_profiles(
    before: pd.DataFrame, after: pd.DataFrame, *, column: str = "cycles"
) -> pd.DataFrame:
    runs = {"before": before, "after": after}
    counts = {name: flat.set_index(KEY)[column] for name, flat in runs.items()}
    table = _with_change(pd.DataFrame(counts).fillna(0).astype(int).reset_index())
    return table.sort_values(["change", *KEY], ascending=[False, True, True], ignore_index=True)


def summary(table: pd.DataFrame, top: int) -> pd.DataFrame:
    """The `top` largest rows of either table, with entry and return, the rest and the total."""
    is_diff = "change" in table
    largest = table["change" if is_diff else "cycles"].abs().nlargest(top or len(table)).index
    shown = table.index.isin(largest) | table["function"].isin([ENTRY, RETURN])
    sums = {"total": table}
    if not shown.all():
        sums = {f"{(~shown).sum():,} others": table[~shown]} | sums
    numbers = table.columns.drop(KEY)
    last = pd.DataFrame(
        {"function": name, "file": "", **{column: rows[column].sum() for column in numbers}}
        for name, rows in sums.items()
    )
    return pd.concat([table[shown], _with_change(last) if is_diff else last], ignore_index=True)
