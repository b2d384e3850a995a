"""Operations on 64 rows at once, with one bit of a mask for each.

numba does not turn loops into masks by itself. These spell out LLVM's portable vectors, which it
maps to whatever the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from leafwatch.models.compiling import compiled
from leafwatch.schemas.arrays import Array

LANES = 64
_FLOATS, _BITS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
_TABLE = types.float32[:, ::1]


@compiled
def in_blocks(inputs: Array) -> Array:
    """[blocks, inputs, LANES], from [rows, inputs]. Lanes past the last row hold anything."""
    rows, width = inputs.shape
    blocks = np.empty((-(-rows // LANES), width, LANES), np.float32)
    for number in range(len(blocks)):
        block, some = blocks[number], inputs[number * LANES : (number + 1) * LANES]
        for column in range(width):
            for lane in range(len(some)):
                block[column, lane] = some[lane, column]
    return blocks


@intrinsic  # type: ignore[untyped-decorator]
def above(typing: Any, table: Any, line: Any, cut: Any) -> Any:
    """In compiled code, `above(table, line, cut)` is the mask of `table[line] > cut`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, line, cut = arguments
        values = builder.load(_line(context, builder, table, line), align=4)
        bits = builder.fcmp_ordered(">", values, _everywhere(builder, cut))
        return builder.bitcast(bits, ir.IntType(LANES))

    return types.uint64(_TABLE, types.uint64, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def add(typing: Any, table: Any, line: Any, mask: Any, amount: Any) -> Any:
    """In compiled code, `add(table, line, mask, amount)` does `table[line, mask] += amount`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, line, mask, amount = arguments
        place, bits = _line(context, builder, table, line), builder.bitcast(mask, _BITS)
        amounts = builder.select(bits, _everywhere(builder, amount), _FLOATS(None))
        builder.store(builder.fadd(builder.load(place, align=4), amounts), place, align=4)
        return context.get_dummy_value()

    return types.none(_TABLE, types.uint64, types.uint64, types.float32), generate


def _line(context: Any, builder: Any, table: Any, line: Any) -> Any:
    data = context.make_array(_TABLE)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [line])


def _everywhere(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
