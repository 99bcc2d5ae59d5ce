"""The filter and the smoother of two states in jitted JAX float32, as a skilled user would write
them: each uniform block is one sum, and each prior is kept for the pass backwards."""

from typing import Any

import jax
import jax.numpy as jnp

jax.config.update("jax_default_matmul_precision", "highest")


@jax.jit
def smooth(logs: Any, walk: Any, states: Any) -> Any:
    bins = len(walk)
    across, stay = walk.T, states[0, 0]
    jumps = states.at[0, 0].set(0) / bins

    def forwards(prior: Any, gain: Any) -> Any:
        causal = prior * gain
        causal /= causal.sum()
        ahead = jnp.broadcast_to((causal.sum(1) @ jumps)[:, None], (2, bins))
        ahead = ahead.at[0].add(stay * (across @ causal[0]))
        return ahead, (causal, ahead)

    def backwards(later: Any, row: Any) -> Any:
        causal, ahead = row
        ratio = later / ahead
        future = jnp.broadcast_to((jumps @ ratio.sum(1))[:, None], (2, bins))
        smoothed = causal * future.at[0].add(stay * (walk @ ratio[0]))
        smoothed /= smoothed.sum()
        return smoothed, smoothed

    gains = jnp.exp(logs - logs.max(1, keepdims=True))
    last, rows = jax.lax.scan(forwards, jnp.full((2, bins), 0.5 / bins), gains)
    return jax.lax.scan(backwards, last, rows, reverse=True)[1]
