"""PLS with one response, advanced for many training sets at once.

Each fold is a row of a mask, and each component is one matrix product for all folds. Wide data go
through the Gram matrix XXᵀ, and tall data through each fold's XᵀX. Both give the NIPALS model. A
fold that runs out of rank gains nothing from further components.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrail.chemometrics.arrays import (
    Array,
    Mask,
    as_codes,
    as_references,
    as_spectra,
    refuse_non_finite,
)
from spectrail.chemometrics.steps.scaling import inverse_variances
from spectrail.errors import InputError

RANK_TOLERANCE = 1e-14
CHUNK_VALUES = 2**22
MOST_BLOCKS = 40
Product = Callable[[Array], Array]


@dataclass(frozen=True)
class Components:
    """Vectors are (folds, components, channels), and zero past a fold's rank."""

    weights: Array
    loadings: Array
    rotations: Array
    y_loadings: Array
    score_squares: Array


def rounding_floor(row_squares: Array, mean: Array, train: Array) -> Array:
    """Give for each fold the sum of squares below which a direction in X is only rounding."""
    floor: Array = train @ (RANK_TOLERANCE * row_squares + RANK_TOLERANCE**2 * (mean @ mean))
    return floor


def extract_components(
    covariance: Product, xy: Array, y_squares: Array, floor: Array, count: int
) -> Components:
    """Run the improved kernel algorithm of Dayal and MacGregor for every fold.

    `covariance` multiplies row f of its argument by fold f's centred XᵀX, and `xy` is Xᵀy.
    """
    folds, channels = xy.shape
    W, P, R = np.zeros((3, folds, count, channels))
    q, score_squares = np.zeros((2, folds, count))
    alive = np.ones(folds, dtype=bool)
    remaining = y_squares.copy()
    for a in range(count):
        size = np.vecdot(xy, xy)
        alive &= size > floor * np.maximum(remaining, RANK_TOLERANCE * y_squares)
        w = xy * _inverse(np.sqrt(size), alive)[:, None]
        r = w - _along(R[:, :a], P[:, :a], w)
        product = covariance(r)
        squares = np.vecdot(r, product)
        alive &= squares > floor
        if not alive.any():
            break
        inverse = _inverse(squares, alive)
        W[:, a], R[:, a] = w * alive[:, None], r * alive[:, None]
        P[:, a] = product * inverse[:, None]
        q[:, a], score_squares[:, a] = np.vecdot(r, xy) * inverse, squares * alive
        xy = xy - product * q[:, a, None]
        remaining -= q[:, a] ** 2 * squares
    return Components(W, P, R, q, score_squares)


def predict_folds(
    X: Array, y: Array, train: Mask, test: Mask, count: int, autoscale: bool = False
) -> Array:
    """Predict each fold's test rows with 1 to `count` components.

    `train` and `test` are (folds, rows). The result is (count, cells), where the cells are those
    of ``np.nonzero(test)``. Centring, and scaling if asked for, are learned in each fold.
    """
    rows, channels = X.shape
    mean = X.mean(axis=0)
    X = X - mean  # Only for precision: each fold centres again.
    row_squares = np.vecdot(X, X)
    left_out = rows - train.sum() / len(train)
    # Forming XᵀX must cost less than the products with X that it saves.
    tall = rows > 2 * channels and channels * (left_out + 10 * count) < 8 * count * rows
    cross_products = _cross_products(X, train) if tall and not autoscale else None
    gram = X @ X.T if rows <= 2 * channels and not autoscale else None
    # Few folds at a time stay in the cache, but a large kernel is best read once for many.
    together = max(CHUNK_VALUES // (8 * count * rows + channels), min(rows // 16, 128), 16)
    if cross_products:
        together = CHUNK_VALUES // (channels**2 + rows) + 8
    pieces = []
    for chunk in _chunks(len(train), together):
        mask = train[chunk].astype(np.float64)
        floor = rounding_floor(row_squares, mean, mask)
        if cross_products:
            products = cross_products(mask)
            pieces.append(_by_covariance(X, y, mask, test[chunk], floor, count, products))
            continue
        if autoscale:
            kernel, floor = _scaled_kernel(X, mean, mask)
        else:
            kernel = (lambda v: v @ X @ X.T) if gram is None else gram.__rmatmul__
        pieces.append(_by_rows(kernel, y, mask, test[chunk], floor, count))
    return np.concatenate(pieces, axis=1)


def cross_validate_pls(X: ArrayLike, y: ArrayLike, groups: ArrayLike, max_components: int) -> Array:
    """Predict every row by PLS fitted without its group, for 1 to `max_components` components.

    X (rows, channels) is centred in each fold and not scaled. The result is (components, rows).
    """
    spectra = as_spectra(X)
    refuse_non_finite(spectra)
    references = as_references(y, len(spectra))
    codes = as_codes(groups, len(spectra))
    if max_components < 1:
        raise InputError(f"max_components must be at least 1, not {max_components}.")
    if not codes.any():
        raise InputError("Leaving one group out needs at least 2 groups.")
    test = codes == np.arange(codes.max() + 1)[:, None]
    count = min(max_components, *spectra.shape)
    predicted = np.empty((max_components, len(spectra)))
    predicted[:count, np.nonzero(test)[1]] = predict_folds(spectra, references, ~test, test, count)
    predicted[count:] = predicted[count - 1]
    return predicted


def _by_rows(kernel: Product, y: Array, mask: Array, test: Mask, floor: Array, count: int) -> Array:
    """Work on scores. They are carried for all rows, but only training rows enter a sum."""
    folds, rows = mask.shape
    cells = np.flatnonzero(test)
    fold_of_cell = cells // rows
    size = mask.sum(axis=1)
    y_mean = mask @ y / size
    residual = (y - y_mean[:, None]) * mask
    least = RANK_TOLERANCE * np.vecdot(residual, residual)
    # The constant comes first in the basis, so orthogonalising a score also centres it.
    basis = np.empty((folds, count + 1, rows))
    basis[:, 0] = 1 / np.sqrt(size)[:, None]
    predicted = np.zeros((count + 1, len(cells)))
    predicted[0] = y_mean[fold_of_cell]
    alive = np.ones(folds, dtype=bool)
    for a in range(1, count + 1):
        residual -= mask * (residual.sum(axis=1) / size)[:, None]
        scores = kernel(residual)
        weight_squares = np.vecdot(scores, residual)
        alive &= weight_squares > floor * np.maximum(np.vecdot(residual, residual), least)
        # In exact arithmetic only the last score and the constant overlap with the new one.
        # The pass over all of them removes what rounding leaves.
        for known in (basis[:, 0 : a : max(a - 1, 1)], basis[:, :a]):
            scores -= _along(known, known, scores * mask)
        inside = scores * mask
        squares = np.vecdot(inside, inside)
        alive &= squares > floor * weight_squares
        scale = _inverse(np.sqrt(squares), alive)
        np.multiply(scores, scale[:, None], out=basis[:, a])
        step = np.vecdot(inside, residual) * scale**2
        inside *= step[:, None]
        residual -= inside
        predicted[a] = scores.take(cells) * step[fold_of_cell]
    return predicted.cumsum(axis=0)[1:]


def _scaled_kernel(X: Array, mean: Array, mask: Array) -> tuple[Product, Array]:
    """Give the product with each fold's Gram matrix after that fold's own autoscaling."""
    size = mask.sum(axis=1, keepdims=True)
    means, squares = mask @ X / size, mask @ X**2
    spread = squares - size * means**2
    spread[spread < 1e-12 * squares] = 0
    weights = inverse_variances(spread / np.maximum(size - 1, 1), means + mean)
    return lambda v: (v @ X * weights) @ X.T, RANK_TOLERANCE * np.vecdot(squares, weights)


def _cross_products(X: Array, train: Mask) -> Product:
    """Give a function from masks to each one's XᵀX, which reads each row as few times as it can."""
    patterns = np.ascontiguousarray(np.packbits(train, axis=0).T)
    keys = patterns.view(f"V{patterns.shape[1]}").ravel()
    _, first, block = np.unique(keys, return_index=True, return_inverse=True)

    def squares(subsets: Mask) -> Array:
        products = np.empty((len(subsets), X.shape[1], X.shape[1]))
        for product, subset in zip(products, subsets, strict=True):
            rows = X[subset]
            np.matmul(rows.T, rows, out=product)
        return products

    if len(first) > MOST_BLOCKS:
        total = X.T @ X
        return lambda mask: total - squares(mask == 0)
    # Rows that are always on the same side form a block, and a fold is a sum of blocks.
    blocks = squares(block == np.arange(len(first))[:, None])
    return lambda mask: np.tensordot(mask[:, first], blocks, axes=1)


def _by_covariance(
    X: Array, y: Array, mask: Array, test: Mask, floor: Array, count: int, products: Array
) -> Array:
    """Work on channels, from each fold's XᵀX before centring."""
    size = mask.sum(axis=1)
    y_mean, x_mean = mask @ y / size, mask @ X / size[:, None]
    residual = (y - y_mean[:, None]) * mask

    def covariance(r: Array) -> Array:
        centring = x_mean * (size * np.vecdot(x_mean, r))[:, None]
        product: Array = (products @ r[:, :, None])[:, :, 0] - centring
        return product

    found = extract_components(
        covariance, residual @ X, np.vecdot(residual, residual), floor, count
    )
    coefficients = np.cumsum(found.rotations * found.y_loadings[:, :, None], axis=1)
    intercepts = y_mean[:, None] - np.vecdot(coefficients, x_mean[:, None])
    return np.hstack(
        [
            b @ X[rows].T + b0[:, None]
            for b, b0, rows in zip(coefficients, intercepts, test, strict=True)
        ]
    )


def _along(directions: Array, probes: Array, vectors: Array) -> Array:
    """Give for each fold the sum over k of directions[k] times (probes[k] · vector)."""
    overlaps = probes @ vectors[:, :, None]
    return (overlaps.transpose(0, 2, 1) @ directions)[:, 0]


def _inverse(values: Array, alive: Mask) -> Array:
    inverse: Array = np.divide(1, values, out=np.zeros_like(values), where=alive)
    return inverse


def _chunks(total: int, most: int) -> list[slice]:
    size = -(-total // -(-total // most))
    return [slice(start, start + size) for start in range(0, total, size)]
