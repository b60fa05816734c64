"""Bitsets as arrays of 64-bit words, for use inside kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from voicedask.arrays import kernel

Words = np.ndarray[Any, np.dtype[np.uint64]]


def _ctpop(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_ctpop)  # the number of set bits in a 64-bit word


@kernel
def bit(position: int) -> np.uint64:
    """The bit that stands for `position` in word `position // 64` of a bitset."""
    return np.uint64(1) << np.uint64(position & 63)


@kernel
def below(position: int) -> np.uint64:
    """The bits that come before `bit(position)` in its word."""
    return bit(position) - np.uint64(1)
