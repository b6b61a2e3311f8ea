"""Simulates a held-out test that may stop early, against the fixed one that onnxtune uses.

The early one is a confidence sequence: a mixture of bets against the rate that the budget allows.
Both certify falsely at most 5% of the time. See docs/benchmarks.md.
"""

from collections.abc import Iterator

import numpy as np
from results import print_table
from scipy import stats

HELD_OUT, RUNS, RISK = 400, 20_000, 0.05


def rows() -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    for allowed, rate in ((0.05, 0.03), (0.05, 0.01), (0.02, 0.011), (0.02, 0.003)):
        flips = (random.random((RUNS, HELD_OUT)) < rate).cumsum(1)
        kept = np.arange(1, HELD_OUT + 1) - flips
        bets = allowed * np.array([0.1, 0.3, 0.5, 0.7])
        wealth = sum((bet / allowed) ** flips * ((1 - bet) / (1 - allowed)) ** kept for bet in bets)
        proven = np.asarray(wealth / len(bets) >= 1 / RISK)
        used = np.where(proven.any(1), proven.argmax(1) + 1, HELD_OUT)
        fixed = stats.binom.cdf(flips[:, -1], HELD_OUT, allowed) <= RISK
        shares = (fixed.mean(), proven.any(1).mean(), used.mean() / HELD_OUT)
        yield [f"{1 - allowed:.0%}", f"{1 - rate:.1%}", *(f"{share:.0%}" for share in shares)]


if __name__ == "__main__":
    heads = ["Budget", "True agreement", "Certified, fixed", "Certified, early", "Samples run"]
    print_table(heads, rows())
