"""Uniform designs beside SciPy's optimised Latin hypercubes, on the same measure.

Run: python benchmarks/design.py

SciPy's figure is the best of 20 searches. The ratio is their total time over our one search's.
"""

import time

from scipy.stats import qmc

from spectrail.chemometrics.process.design import uniform_design

SEARCHES = 20


def best_of_scipy(runs: int, factors: int) -> float:
    samplers = (
        qmc.LatinHypercube(factors, scramble=False, optimization="random-cd", seed=seed)
        for seed in range(SEARCHES)
    )
    return min(qmc.discrepancy(sampler.random(runs)) for sampler in samplers)


def main() -> None:
    print("runs factors      ours seconds     SciPy ratio")
    for runs, factors in ((15, 3), (15, 5), (24, 3), (31, 6), (60, 4), (100, 10)):
        start = time.process_time()
        ours = qmc.discrepancy((uniform_design(runs, factors) - 0.5) / runs)
        seconds = time.process_time() - start
        theirs = best_of_scipy(runs, factors)
        ratio = (time.process_time() - start - seconds) / seconds
        print(f"{runs:4} {factors:7} {ours:9.6f} {seconds:7.1f} {theirs:9.6f} {ratio:5.1f}")


if __name__ == "__main__":
    main()
