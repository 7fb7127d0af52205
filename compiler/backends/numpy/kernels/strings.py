"""Ops on strings.

RegexFullMatch has no kernel: ONNX asks for RE2, and Python's `re` has another syntax and can take exponential time.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from compiler.backends.numpy.arrays import check_broadcast, require
from compiler.backends.numpy.registry import kernel
from compiler.ir.tensor import Array


@kernel("StringConcat")
def string_concat(a: Array, b: Array) -> Array:
    check_broadcast(a, b)
    return np.asarray(a + b, object)


def _recased(text: str, action: str) -> str:
    """Letter by letter, as C does it: Python alone would turn one sharp s into two letters."""
    if action == "NONE":
        return text
    letters = map(str.lower if action == "LOWER" else str.upper, text)
    return "".join(new if len(new) == 1 else old for old, new in zip(text, letters, strict=True))


@kernel("StringNormalizer")
def string_normalizer(
    x: Array,
    *,
    case_change_action: Literal["NONE", "LOWER", "UPPER"],
    is_case_sensitive: int,
    locale: Literal["", "en_US", "en_US.UTF-8", "C.UTF-8"] = "",
    stopwords: Sequence[str] = (),
) -> Array:
    require(x.ndim == 1 or (x.ndim == 2 and len(x) == 1), "the input must have the shape [C] or [1,C]")
    folding = "NONE" if is_case_sensitive else "LOWER"
    stops = {_recased(word, folding) for word in stopwords}
    kept = [_recased(text, case_change_action) for text in x.flat if _recased(text, folding) not in stops]
    return np.array(kept or [""], object).reshape(*x.shape[:-1], -1)
