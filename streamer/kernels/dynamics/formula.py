"""A stack machine for users' formulas. Each instruction runs over many lanes before the next."""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import inner, kernel

NUMBER, LOAD, STORE = range(3)
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MODULO, MIN, MAX, ATAN2, HYPOT = range(3, 13)
NEGATE, SQUARE, CUBE, ABS, SIGN, SQRT, EXP, LOG, LOG10, FLOOR, CEIL = range(13, 24)
SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, TANH = range(24, 33)
LANES = 64  # rows evaluated together, so that reading an instruction costs each of them little


class Program(NamedTuple):
    """Postfix code that leaves one value in each row of its output."""

    code: Ints
    operands: Floats  # the number for NUMBER; the row for LOAD and STORE
    depth: int  # of the stack


@inner
def _binary(op: int, a: Floats, b: Floats, lanes: int) -> None:
    if op == ADD:
        for i in range(lanes):
            a[i] += b[i]
    elif op == SUBTRACT:
        for i in range(lanes):
            a[i] -= b[i]
    elif op == MULTIPLY:
        for i in range(lanes):
            a[i] *= b[i]
    elif op == DIVIDE:
        for i in range(lanes):
            a[i] /= b[i]
    else:
        for i in range(lanes):
            if op == POWER:
                a[i] = a[i] ** b[i]
            elif op == MODULO:
                a[i] -= b[i] * np.floor(a[i] / b[i])
            elif op == MIN:
                a[i] = np.minimum(a[i], b[i])
            elif op == MAX:
                a[i] = np.maximum(a[i], b[i])
            elif op == ATAN2:
                a[i] = math.atan2(a[i], b[i])
            else:
                a[i] = math.hypot(a[i], b[i])


@inner
def _function(op: int, a: float) -> float:
    if op == SIN:
        a = math.sin(a)
    elif op == COS:
        a = math.cos(a)
    elif op == ABS:
        a = abs(a)
    elif op == SIGN:
        a = np.sign(a)
    elif op == SQRT:
        a = math.sqrt(a)
    elif op == EXP:
        a = math.exp(a)
    elif op == LOG:
        a = math.log(a)
    elif op == LOG10:
        a = math.log10(a)
    elif op == FLOOR:
        a = np.floor(a)
    elif op == CEIL:
        a = np.ceil(a)
    elif op == TAN:
        a = math.tan(a)
    elif op == ASIN:
        a = math.asin(a)
    elif op == ACOS:
        a = math.acos(a)
    elif op == ATAN:
        a = math.atan(a)
    elif op == SINH:
        a = math.sinh(a)
    elif op == COSH:
        a = math.cosh(a)
    else:
        a = math.tanh(a)
    return a


@inner
def run_program(program: Program, x: Floats, stack: Floats, out: Floats, lanes: int) -> None:
    """out[c, i] = f_c(x[:, i]) for the first lanes. The last row of x is the time."""
    top = -1
    for k in range(len(program.code)):
        op, operand = program.code[k], program.operands[k]
        if op == NUMBER:
            top += 1
            for i in range(lanes):
                stack[top, i] = operand
        elif op == LOAD:
            top += 1
            for i in range(lanes):
                stack[top, i] = x[int(operand), i]
        elif op == STORE:
            for i in range(lanes):
                out[int(operand), i] = stack[top, i]
            top -= 1
        elif op < NEGATE:
            top -= 1
            _binary(op, stack[top], stack[top + 1], lanes)
        elif op == NEGATE:
            for i in range(lanes):
                stack[top, i] = -stack[top, i]
        elif op == SQUARE:
            for i in range(lanes):
                stack[top, i] *= stack[top, i]
        elif op == CUBE:
            for i in range(lanes):
                stack[top, i] *= stack[top, i] * stack[top, i]
        else:
            for i in range(lanes):
                stack[top, i] = _function(op, stack[top, i])


@kernel
def evaluate_rows(program: Program, x: Floats, t: Floats, out: Floats) -> None:
    """out[k] = f(x[k], t[k]), and NaN where that is not finite."""
    rows, channels = x.shape
    point, f = np.empty((channels + 1, LANES)), np.empty((channels, LANES))
    stack = np.empty((program.depth, LANES))
    for first in range(0, rows, LANES):
        lanes = min(LANES, rows - first)
        for i in range(lanes):
            point[channels, i] = t[first + i]
            for c in range(channels):
                point[c, i] = x[first + i, c]
        run_program(program, point, stack, f, lanes)
        for i in range(lanes):
            for c in range(channels):
                out[first + i, c] = f[c, i] if abs(f[c, i]) < math.inf else math.nan
