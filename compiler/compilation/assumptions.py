"""What the passes took for granted about the variables, and whether it still holds."""

from collections.abc import Mapping

from compiler.ir.dtypes import DType
from compiler.ir.state import Stored, Variable
from compiler.passes.state.analysis import Analysis
from compiler.passes.state.ports import input_types


def still_hold(analysis: Analysis, then: Mapping[str, Stored], now: Mapping[str, Stored], freezes: bool) -> bool:
    changed = (variable for name, variable in analysis.variables.items() if then.get(name) is not now.get(name))
    return all(
        _serves(x, x.starting_value(then), x.starting_value(now), analysis.is_written(x.name), freezes) for x in changed
    )


def _serves(variable: Variable, then: Stored | None, now: Stored | None, is_written: bool, freezes: bool) -> bool:
    # Text may be the name of an asset that the passes have read.
    may_be_path = not variable.is_table and variable.parts[0].dtype is DType.STRING
    if then is None or now is None or (not is_written and (freezes or may_be_path)):
        return False
    return input_types(variable, then, is_written) == input_types(variable, now, is_written)
