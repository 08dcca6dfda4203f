"""Functions that remember earlier rows.

Each takes its state, None at first, and whether its WHEN holds. It returns its result and its next state, and
changes nothing: the state is kept only once the whole rule has passed.
"""

from typing import Annotated, Any

from bolts.rules.functions.catalog import Catalog, Flag, always, like
from bolts.rules.language import types
from bolts.rules.language.operators import as_key, in_range
from topology.api.errors import BadRecord

MAX_OFFSET = 1000

ANALYTIC_FUNCTIONS = Catalog(skipped=2)

Step = tuple[Any, Any]


def _offset(offset: int) -> int:
    if not 1 <= offset <= MAX_OFFSET:
        raise BadRecord(f"lag() looks back by 1 to {MAX_OFFSET:,} rows.")
    return offset


@ANALYTIC_FUNCTIONS.add(typing=like(0, 2), takes_null=True, may_fail=False)
def lag(
    last: list[Any] | None,
    counts: bool,
    value: Any,
    offset: Annotated[int, int, _offset] = 1,
    default: Any = None,
    ignore_null: Flag = True,
) -> Step:
    last = last or []
    is_full = len(last) == offset
    result = last[0] if is_full else default
    if not counts or (value is None and ignore_null):
        return result, last
    return result, [value] if offset == 1 else [*last[is_full:], value]


@ANALYTIC_FUNCTIONS.add(typing=like(0, 1), takes_null=True, may_fail=False)
def latest(last: Any, counts: bool, value: Any, default: Any = None) -> Step:
    last = value if counts and value is not None else last
    return default if last is None else last, last


@ANALYTIC_FUNCTIONS.add(typing=always(types.BOOLEAN), takes_null=True)
def had_changed(last: list[Any] | None, counts: bool, ignore_null: Flag, first: Any, *others: Any) -> Step:
    values = [first, *others]
    last = last or [None] * len(values)
    if not counts:
        return False, last
    now = [old if new is None and ignore_null else as_key(new) for old, new in zip(last, values, strict=True)]
    return now != last, now


@ANALYTIC_FUNCTIONS.add(typing=like(1), takes_null=True)
def changed_col(last: list[Any] | None, counts: bool, ignore_null: Flag, value: Any) -> Step:
    changed, last = had_changed(last, counts, ignore_null, value)
    return value if changed else None, last


def changed_cols(last: Any, counts: bool, prefix: str, ignore_null: bool, columns: dict[str, Any]) -> Step:
    """It makes columns and not a value, so it is no entry of the catalog."""
    last = last or {}
    changed = {
        name: value
        for name, value in columns.items()
        if counts and not (value is None and ignore_null) and as_key(value) != last.get(name)
    }
    now = last | {name: as_key(value) for name, value in changed.items()}
    return {prefix + name: value for name, value in changed.items()}, now


@ANALYTIC_FUNCTIONS.add(typing=always(types.BIGINT), takes_null=True, may_fail=False)
def acc_count(count: int | None, counts: bool, value: Any) -> Step:
    count = (count or 0) + (counts and value is not None)
    return count, count


@ANALYTIC_FUNCTIONS.add(typing=always(types.FLOAT), takes_null=True)
def acc_sum(total: float | None, counts: bool, value: float | None) -> Step:
    total = in_range((total or 0) + (value if counts and value else 0))
    return total, total


@ANALYTIC_FUNCTIONS.add(typing=always(types.FLOAT), takes_null=True)
def acc_avg(last: list[Any] | None, counts: bool, value: float | None) -> Step:
    total, count = last or (0, 0)
    if counts and value is not None:
        total, count = in_range(total + value), count + 1
    return total / count if count else None, [total, count]


@ANALYTIC_FUNCTIONS.add(typing=always(types.FLOAT), takes_null=True)
def acc_min(least: float | None, counts: bool, value: float | None) -> Step:
    if counts and value is not None and (least is None or value < least):
        least = value
    return least, least


@ANALYTIC_FUNCTIONS.add(typing=always(types.FLOAT), takes_null=True)
def acc_max(most: float | None, counts: bool, value: float | None) -> Step:
    if counts and value is not None and (most is None or value > most):
        most = value
    return most, most
