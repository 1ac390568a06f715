"""Recognise, from one column's values, a repeated one that stands apart from the rest like a code for missing."""

import re

import numpy as np

from featsift.arrays import Floats

# Such as -1, 9, -99, 998, 999.9, 8888, and the ends of the integer types.
CODE_LIKE = re.compile(r"-1|-?9+(\.9+)?|-?9+[78]|-?(7{3,}|8{3,})|65535|-?3276[78]|-?214748364[78]|4294967295")
FEWEST_REPEATS, MOST_CODES = 3, 3
# A value that could well be a real one, such as 9 or 37.5, counts as a code only on this many rows and this share.
FEWEST_PLAUSIBLE, PLAUSIBLE_SHARE = 5, 0.005
FEWEST_SCALE_ROWS = 200
# A code lies this many times further from the other values than the last few of those lie from each other.
CODE_GAP, NEIGHBOURS = 3, 5

# A value that looks like no code must lie this many times the others' range away from them.
UNUSUAL_GAP = 4
# Amounts have a long tail where they reach this many standard deviations. A cap may be this many times their greatest.
LONG_TAIL, HIGHEST_CAP = 5, 10


def plain(value: float) -> str:
    """A fraction is cut to the digits that a 32-bit float holds."""
    return f"{value:.7g}" if value % 1 else repr(float(value)).removesuffix(".0")


def is_code_like(value: float) -> bool:
    return CODE_LIKE.fullmatch(plain(value)) is not None


def is_usual(value: float) -> bool:
    """Whether it means missing wherever it stands apart. Only a negative one does: 99999 may be a real cap."""
    return value <= -9 and is_code_like(value)


def may_be_a_cap(code: float, others: Floats) -> bool:
    """Whether amounts with a long tail could have been cut off at this value. `others` are sorted."""
    return bool(0 < code < HIGHEST_CAP * others[-1] and others[-1] - others.mean() > LONG_TAIL * others.std())


def codes_at(values: Floats, end: int) -> list[float]:
    """The codes at the low end of these sorted values where `end` is 1, or at the high end where it is -1."""
    # Both ends are real in a share, and in a flag whose gaps were filled with estimates.
    if (values[0], values[-1]) == (0, 1):
        return []
    if values[::end][0] != values[::end][1] and not is_code_like(values[::end][0]):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    distinct, counts = distinct[::end], counts[::end]
    for size in range(1, min(MOST_CODES, len(distinct) - 2) + 1):
        codes, rest, repeats = distinct[:size], distinct[size:], int(counts[:size].sum())
        gap, steps = abs(rest[0] - codes[-1]), np.abs(np.diff(rest[: NEIGHBOURS + 1]))
        # Beside amounts in the thousands, -99 stands apart by its sign and not by its distance.
        apart = gap >= CODE_GAP * steps.max() or (
            end == 1 and codes[-1] <= -9 and rest[0] >= 0 and is_code_like(codes[0])
        )
        # Amounts are often 0 for most rows and far from it for the others.
        if repeats < (1 if codes[-1] <= -99 and is_usual(codes[-1]) else FEWEST_REPEATS) or 0 in codes or not apart:
            continue
        # How far the other values reach from their median towards the code.
        reach = abs(rest[0] - np.median(np.repeat(rest, counts[size:])))
        if _are_codes(codes, rest, reach, repeats, len(values)):
            return [float(code) for code in codes]
    return []


def _are_codes(codes: Floats, rest: Floats, reach: float, repeats: int, count: int) -> bool:
    """For repeated values beyond a gap. The less they look like codes, the more evidence it takes."""
    gap, outermost, many_others = abs(rest[0] - codes[-1]), codes[0], len(rest) > NEIGHBOURS
    often, only_negative = repeats >= max(FEWEST_PLAUSIBLE, PLAUSIBLE_SHARE * count), outermost < 0 <= rest[0]
    if not all(map(is_code_like, codes)):
        far = gap >= (reach if only_negative else UNUSUAL_GAP * abs(rest[-1] - rest[0]))
        return bool(len(codes) == 1 and often and many_others and far)
    if outermost <= -9 or outermost >= 100:
        return bool(only_negative or gap >= reach)
    # These are -1, 9 and 99. A scale of ratings may end in -1 or 9, and a few rows may skip its last steps.
    unlike_a_scale = many_others if outermost < 0 else outermost > 9 or count >= max(FEWEST_SCALE_ROWS, 4 * repeats)
    return bool(often and unlike_a_scale and gap >= reach / 2)
