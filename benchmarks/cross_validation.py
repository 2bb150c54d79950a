"""Leave-one-group-out PLS against ikpls, on simulated spectra.

Run: python benchmarks/cross_validation.py
"""

import contextlib
import io
import timeit
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastPLS
from ikpls.numpy import PLS

from spectrail.chemometrics import cross_validate_pls

COMPONENTS = 20
SHAPES = [(65, 11_001, 13), (336, 701, 14), (664, 2651, 15), (10_000, 256, 15), (2000, 500, 10)]
LARGEST_SQUARE = 3000
"""With more channels ikpls's second algorithm needs gigabytes, and is far from its fastest."""


def simulate(rows, channels, groups):
    random = np.random.default_rng(0)
    centres = random.uniform(0, 1, (30, 1))
    bands = np.exp(-(((np.linspace(0, 1, channels) - centres) / 0.03) ** 2))
    amounts = random.uniform(0, 1, (rows, 30))
    X = amounts @ bands + random.normal(0, 0.02, (rows, channels))
    return X, amounts[:, 0] + random.normal(0, 0.02, rows), np.arange(rows) % groups


def ikpls_loop(X, y, groups, algorithm):
    predicted = np.empty((COMPONENTS, len(y)))
    for group in np.unique(groups):
        out = groups == group
        model = PLS(algorithm, scale_X=False, scale_Y=False)
        model.fit(X[~out], y[~out], COMPONENTS)
        predicted[:, out] = model.predict(X[out])[:, :, 0]
    return predicted


def ikpls_fast(X, y, groups, algorithm, jobs):
    model = FastPLS(algorithm, scale_X=False, scale_Y=False)
    with contextlib.redirect_stdout(io.StringIO()):
        return model.cross_validate(
            X, y, COMPONENTS, groups, lambda _, predicted: predicted, n_jobs=jobs, verbose=0
        )


def best_times(runs, rounds):
    """Time the runs in turn, so that other load on the machine falls on all of them alike."""
    times = [[timeit.timeit(run, number=1) for run in runs] for _ in range(rounds)]
    return np.min(times, axis=0)


def main():
    print("| Rows × channels | Spectrail | Fastest ikpls mode | Its time | Ratio | Difference |")
    print("| --- " * 6 + "|")
    for rows, channels, groups in SHAPES:
        data = simulate(rows, channels, groups)
        modes = {}
        for algorithm in (1, 2) if channels <= LARGEST_SQUARE else (1,):
            modes[f"loop, algorithm {algorithm}"] = partial(ikpls_loop, *data, algorithm)
            for jobs in (1, -1):
                name = f"fast, algorithm {algorithm}, n_jobs={jobs}"
                modes[name] = partial(ikpls_fast, *data, algorithm, jobs)
        ours = partial(cross_validate_pls, *data, COMPONENTS)
        mode = list(modes)[best_times(modes.values(), rounds=2).argmin()]
        our_time, their_time = best_times([ours, modes[mode]], rounds=20)
        difference = np.abs(ours() - ikpls_loop(*data, 1)).max()
        print(
            f"| {rows:,} × {channels:,} | {1000 * our_time:.1f} ms | {mode} | "
            f"{1000 * their_time:.0f} ms | {their_time / our_time:.1f} | {difference:.0e} |"
        )


if __name__ == "__main__":
    main()
