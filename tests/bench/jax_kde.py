"""The decoder's formulas in jitted JAX float32, with each position kernel kept on the device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tests.support.kde import FLOOR

MARK_STD, POSITION_STD = 24, 6
jax.config.update("jax_default_matmul_precision", "highest")


def on_device(array: Any) -> Any:
    return jnp.asarray(array, jnp.float32)


def exponents(queries: Any, columns: Any, std: float) -> Any:
    """`columns` has a row for each axis, so that the differences fuse into one vector loop."""
    squares = sum((queries[:, axis, None] - row) ** 2 for axis, row in enumerate(columns))
    return squares * (-0.5 / std**2)


def expanded_exponents(queries: Any, columns: Any, std: float) -> Any:
    centre = columns.mean(1)
    near, far = (queries - centre) / std, (columns - centre[:, None]) / std
    return near @ far - (near**2).sum(1)[:, None] / 2 - (far**2).sum(0) / 2


def mark_height(features: int) -> float:
    return float((MARK_STD * np.sqrt(2 * np.pi)) ** -features)


@jax.jit
def position_sums(at: Any, columns: Any) -> Any:
    return jnp.exp(exponents(at, columns, POSITION_STD)).sum(1)


def sums_in_blocks(at: Any, columns: Any) -> Any:
    """At most a gigabyte of terms at once."""
    block = max(1, 2**28 // columns.shape[1])
    return jnp.concatenate(
        [position_sums(at[i : i + block], columns) for i in range(0, len(at), block)]
    )


@jax.jit
def position_kernel(positions: Any, bin_columns: Any, occupancy_sums: Any) -> Any:
    """Spikes x bins, with the rate and the occupancy folded in."""
    return jnp.exp(exponents(positions, bin_columns, POSITION_STD)) / occupancy_sums


def intensity_by(form: Callable[[Any, Any, float], Any]) -> Any:
    def intensity(queries: Any, mark_columns: Any, kernel: Any) -> Any:
        sums = jnp.exp(form(queries, mark_columns, MARK_STD)) @ kernel
        return jnp.maximum(jnp.log(sums * mark_height(len(mark_columns))), FLOOR)

    return jax.jit(intensity)


INTENSITIES = {"differences": intensity_by(exponents), "GEMM": intensity_by(expanded_exponents)}


@jax.jit
def local_terms(queries: Any, at: Any, mark_columns: Any, columns: Any, occupancy_sums: Any) -> Any:
    logs = exponents(queries, mark_columns, MARK_STD) + exponents(at, columns, POSITION_STD)
    sums = jnp.exp(logs).sum(1) / occupancy_sums
    return jnp.maximum(jnp.log(sums * mark_height(len(mark_columns))), FLOOR)
