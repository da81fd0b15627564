"""The programs of `src/programs/`, for JAX and for PyTorch.

Each step is written once, over the array module `xp`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
State = list[Array]

GRAVITY, VISCOSITY, COURANT, PERIOD = 9.81, 0.05, 0.5, 64
RATE, DECAY, BETAS, EPSILON = 1e-3, 0.1, (0.9, 0.999), 1e-8
WIDTH, LAYERS = 384, 6
IMAGE, SHARPNESS = (2160, 3840), 0.1


@dataclass
class Program:
    start: State
    """The arrays that a step changes. The last is a scalar: the time, or a count of steps."""
    constants: State
    step: Callable[[Any, State, State], State]
    """Takes `xp`, the constants and the state."""
    outputs: int
    """How many of the state's first arrays are results."""
    end: float
    """The steps stop when the scalar gets there."""
    steps_to_a_test: int | None
    """How many steps run between two tests of the scalar; None if the steps are known to be `end`."""
    tolerance: float
    inductor_options: dict[str, Any] | None = None


def pattern(count: int) -> Array:
    return (np.arange(count) * 7919 % 1021 / 1024 - 0.5).astype(np.float32)


def shallow_water(side: int, end: float, steps_to_a_test: int) -> Program:
    def slopes(xp: Any, h: Array, a: Array, b: Array) -> State:
        def rate(field: Array, along: Array, across: Array) -> Array:
            around = sum(xp.roll(field, by, axis) for axis in (1, 0) for by in (-1, 1))
            outflow = xp.roll(along, -1, 1) - xp.roll(along, 1, 1)
            outflow = outflow + xp.roll(across, -1, 0) - xp.roll(across, 1, 0)
            return VISCOSITY * (around - 4 * field) - 0.5 * outflow

        inverse, pressure = 1 / h, 0.5 * GRAVITY * h * h
        xx, xy, yy = a * a * inverse + pressure, a * b * inverse, b * b * inverse + pressure
        return [rate(h, a, b), rate(a, xx, xy), rate(b, xy, yy)]

    def step(xp: Any, _: State, state: State) -> State:
        *u, time = state
        h, a, b = u
        fastest = (xp.maximum(abs(a), abs(b)) / h + xp.sqrt(GRAVITY * h)).max()
        dt = xp.minimum(COURANT / fastest, xp.clip(end - time, 0, None))
        ks = [slopes(xp, *u)]
        for share in (0.5, 0.5, 1.0):
            ks.append(slopes(xp, *(x + share * dt * k for x, k in zip(u, ks[-1], strict=True))))
        fields = zip(u, *ks, strict=True)
        return [*(x + dt / 6 * (p + 2 * q + 2 * r + s) for x, p, q, r, s in fields), time + dt]

    wave = np.sin(2 * np.pi * (np.arange(side + 7) % PERIOD) / PERIOD)
    depth = 1 + 0.1 * wave[None, :side] * wave[:side, None] + 0.05 * wave[None, 7:]
    start = [depth, 0 * depth, 0 * depth, np.array(0.0)]
    return Program(start, [], step, 3, end, steps_to_a_test, 1e-9)


def adamw() -> Program:
    def step(xp: Any, gradients: State, state: State) -> State:
        count, number = len(gradients), state[-1] + 1
        rate, correction = RATE / (1 - BETAS[0] ** number), 1 / xp.sqrt(1 - BETAS[1] ** number)
        weights, means, squares = (state[at : at + count] for at in range(0, 3 * count, count))
        for at, gradient in enumerate(gradients):
            means[at] = BETAS[0] * means[at] + (1 - BETAS[0]) * gradient
            squares[at] = BETAS[1] * squares[at] + (1 - BETAS[1]) * gradient * gradient
            change = rate * means[at] / (xp.sqrt(squares[at]) * correction + EPSILON)
            weights[at] = weights[at] * (1 - RATE * DECAY) - change
        return [*weights, *means, *squares, number]

    layer = [1, 1, 3 * WIDTH, 3, WIDTH, 1, 1, 1, 4 * WIDTH, 4, 4 * WIDTH, 1]
    gradients = [pattern(rows * WIDTH) for rows in [8000, 256, *layer * LAYERS]]
    start = [*gradients, *(0 * gradient for gradient in gradients * 2), np.array(0, np.float32)]
    # This lets PyTorch update many tensors in one kernel.
    options = {"combo_kernels": True}
    return Program(start, gradients, step, len(gradients), 50, None, 1e-4, options)


def image() -> Program:
    def blurred(xp: Any, gray: Array, axis: int) -> Array:
        gray = gray.T if axis else gray
        padded = xp.concatenate([gray[:1], gray[:1], gray, gray[-1:], gray[-1:]])
        near, far = padded[1:-3] + padded[3:-1], padded[:-4] + padded[4:]
        soft = (6 * gray + 4 * near + far) * 0.0625
        return soft.T if axis else soft

    def step(xp: Any, _: State, state: State) -> State:
        red, green, blue, frames = state
        gray = 0.299 * red + 0.587 * green + 0.114 * blue
        detail = SHARPNESS * (gray - blurred(xp, blurred(xp, gray, 1), 0))
        lights = (xp.clip(plane + detail, 0, 1) for plane in (red, green, blue))
        return [*(light * (1.1 - 0.2 * light) for light in lights), frames + 1]

    planes = (pattern(3 * IMAGE[0] * IMAGE[1]) + 0.5).reshape(3, *IMAGE)
    return Program([*planes, np.array(0, np.float32)], [], step, 3, 20, None, 1e-4)


PROGRAMS: dict[str, Callable[[], Program]] = {
    "shallow-water-small": lambda: shallow_water(128, 150.0, 10),
    "shallow-water-large": lambda: shallow_water(4096, 2.0, 1),
    "adamw": adamw,
    "image": image,
}
