"""Elementwise functions and batch normalization. PyTorch is their peer on the CPU too."""

from collections.abc import Callable

import torch
from arrays import Array, Tensor
from draw import FLOATS, MAX_LENGTH, Draw, log_uniform, routine
from torch.nn import functional

aten = torch.ops.aten
EPSILON = 1e-5

# For each algorithm, with its default parameters: the function, and its backward pass.
ALGORITHMS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "abs": (torch.abs, lambda g, x: g * x.sgn()),
    "clip": (lambda x: x.clamp(0, 1), lambda g, x: aten.hardtanh_backward(g, x, 0, 1)),
    "elu": (functional.elu, lambda g, x: aten.elu_backward(g, 1, 1, 1, False, x)),
    "elu_dst": (functional.elu, lambda g, y: aten.elu_backward(g, 1, 1, 1, True, y)),
    "exp": (torch.exp, lambda g, x: g * x.exp()),
    "exp_dst": (torch.exp, torch.mul),
    "gelu_erf": (functional.gelu, aten.gelu_backward),
    "gelu_tanh": (
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda g, x: aten.gelu_backward(g, x, approximate="tanh"),
    ),
    "hardsigmoid": (functional.hardsigmoid, aten.hardsigmoid_backward),
    "hardswish": (functional.hardswish, aten.hardswish_backward),
    "linear": (lambda x: x * 1, lambda g, x: g * 1),
    "log": (torch.log, torch.div),
    "logistic": (torch.sigmoid, lambda g, x: aten.sigmoid_backward(g, x.sigmoid())),
    "logistic_dst": (torch.sigmoid, aten.sigmoid_backward),
    "mish": (functional.mish, aten.mish_backward),
    "pow": (lambda x: x**1.5, lambda g, x: 1.5 * g * x.sqrt()),
    "relu": (torch.relu, lambda g, x: aten.threshold_backward(g, x, 0)),
    "round": (torch.round, torch.mul),
    "soft_relu": (functional.softplus, lambda g, x: aten.softplus_backward(g, x, 1, 20)),
    "sqrt": (torch.sqrt, lambda g, x: g * x.rsqrt() / 2),
    "sqrt_dst": (torch.sqrt, lambda g, y: g / y / 2),
    "square": (torch.square, lambda g, x: 2 * g * x),
    "swish": (functional.silu, aten.silu_backward),
    "tanh": (torch.tanh, lambda g, x: aten.tanh_backward(g, x.tanh())),
    "tanh_dst": (torch.tanh, aten.tanh_backward),
}
for twin in ("clip_v2", "clip_v2_dst", "relu_dst"):
    ALGORITHMS[twin] = ALGORITHMS[twin[:4]]
BINARY = {"Add": torch.add, "Mul": torch.mul, "Sub": torch.sub, "Max": torch.maximum}


def dimensions(c: Draw, rank: int) -> list[int]:
    """The length is log-uniform. The sides of an image are equal half of the time."""
    left, dims = c.size(MAX_LENGTH), []
    for rest in reversed(range(rank)):
        dims.append(log_uniform(c.shapes, max(1, int(left ** (2 / (rest + 2))))) if rest else left)
        left = max(1, left // dims[-1])
    c.shapes.shuffle(dims)
    if rank >= 4 and c.modes.random() < 0.5:
        dims[-2:] = [round((dims[-2] * dims[-1]) ** 0.5)] * 2
    return dims


def layout(c: Draw, dims: list[int]) -> tuple[list[int], int]:
    """The order of the dimensions, and the size of the blocks of channels. It may pad `dims`."""
    order, kind = list(range(len(dims))), c.modes.choice(["first"] * 5 + ["last"] * 4 + ["blocks"])
    if kind == "first" or len(dims) < 2:
        return order, 0
    block = c.modes.choice([8, 16]) if kind == "blocks" else 0
    dims[1] += -dims[1] % max(block, 1)
    return [0, *order[2:], 1], block


def operands(c: Draw, roles: list[str], is_positive: bool) -> list[Array]:
    """Each has another order of its dimensions one time in ten, and gaps one time in ten."""
    dims = dimensions(c, c.modes.choice([1, 2, 2, 3, 4, 4, 5]))
    (order, block), arrays = layout(c, dims), []
    for role in roles:
        own = c.shapes.sample(order, len(order)) if c.shapes.random() < 0.1 and not block else order
        gap = c.shapes.choice([1, 8]) if c.shapes.random() < 0.1 and not block else 0
        values = (lambda x: 0.1 + 0.8 * x.abs()) if is_positive else lambda x: 0.98 * x
        arrays.append(c.tensor(role, dims, own, None if c.type[0] in "iu" else values, gap=gap))
        arrays[-1].block = block
    return arrays


def algorithm(c: Draw) -> tuple[str, bool]:
    """Its name, and whether it needs positive inputs. A fifth of all are `relu`."""
    names = [name for name in ALGORITHMS if name != "round" or "forward" in c.name]
    name = c.mode(*(["relu"] if c.type[0] in "iu" else names + ["relu"] * 6))
    return name, name.split("_")[0] in ("log", "pow", "sqrt")


@routine("eltwise", "forward", [*FLOATS * 3, "f64", "f64", "i8", "u8", "i32"], weight=12)
@routine("eltwise", "forward_in_place", [*FLOATS, "f64"], weight=4)
def forward(c: Draw) -> None:
    name, is_positive = algorithm(c)
    arrays = operands(c, ["in", "out"] if c.name == "forward" else ["inout"], is_positive)
    src, dst, posts = arrays[0], arrays[-1], []
    for _ in range(c.mode(0, 0, 0, 1, 1, 2)):
        binary = c.mode(*(["Max"] if c.type[0] in "iu" else BINARY))
        # An operand is a bias for the channels or for the last dimension, or repeats anywhere.
        rank, kind = len(src.dims), c.modes.choice(["channels", "channels", "last", "any", "any"])
        kept = {"channels": [min(1, rank - 1)], "last": [rank - 1]}.get(kind)
        kept = kept or [dim for dim in range(rank) if c.modes.random() < 0.5]
        dims = [size if dim in kept else 1 for dim, size in enumerate(src.dims)]
        type = c.mode(c.type, c.type, "f32" if c.type in FLOATS else c.type)
        order = sorted(range(rank), key=lambda dim: -src.strides[dim])
        posts.append((BINARY[binary], c.tensor("in", dims, order, type=type)))

    def result(x: Tensor, operand: Callable[[Array], Tensor]) -> Tensor:
        x = ALGORITHMS[name][0](x)
        for function, array in posts:
            x = function(x, operand(array))
        return x

    c.gives(dst, lambda: result(src.x, lambda array: array.x), 1e5 if c.type == "f64" else 1)
    if src.strides == dst.strides:
        c.peer("PyTorch", lambda: result(src.t, lambda array: array.t))
    else:
        c.peer("PyTorch", lambda: dst.t.copy_(result(src.t, lambda array: array.t)))


@routine("eltwise", "backward", [*FLOATS, "f64"], weight=4)
@routine("eltwise", "backward_in_place", [*FLOATS, "f64"], weight=2)
def backward(c: Draw) -> None:
    name, is_positive = algorithm(c)
    roles = ["in", "in", "out"] if c.name == "backward" else ["in", "inout"]
    arrays, slope = operands(c, roles, is_positive), ALGORITHMS[name][1]
    data, gradient, out = arrays[0], arrays[1], arrays[-1]
    # PyTorch has a sixth in single precision.
    c.gives(out, lambda: slope(gradient.x, data.x), 1e5 if c.type == "f64" else 1)
    if gradient.strides == out.strides:
        c.peer("PyTorch", lambda: slope(gradient.t, data.t))
    else:
        c.peer("PyTorch", lambda: out.t.copy_(slope(gradient.t, data.t)))


def images(c: Draw, roles: list[str]) -> list[Array]:
    dims = dimensions(c, c.modes.choice([2, 3, 4, 4, 4, 5]))
    # The statistics of one or two elements are degenerate.
    dims[0], dims[1] = max(dims[0], 4), min(dims[1], 1 << 16)
    order, block = layout(c, dims)
    arrays = [c.tensor(role, dims, order) for role in roles]
    for array in arrays:
        array.block = block
    return arrays


def of_channels(c: Draw, role: str, x: Array) -> Array:
    return c.tensor(role, x.dims[1:2], values=lambda values: 1 + values / 2, type="f32")


def spread(vector: Tensor, x: Array) -> Tensor:
    return vector.view(1, -1, *[1] * (len(x.dims) - 2))


def channel_means(values: Tensor) -> Tensor:
    return values.transpose(0, 1).flatten(1).mean(1)


@routine("bnorm", "training inference", FLOATS, weight=4)
def bnorm(c: Draw) -> None:
    is_training, has_relu = c.name == "training", c.mode(False, True)
    x, y = images(c, ["in", "out"])
    mean, variance = (of_channels(c, "out" if is_training else "in", x) for _ in range(2))
    scale, shift = of_channels(c, "in", x), of_channels(c, "in", x)

    def result() -> Tensor:
        given = (None, None) if is_training else (mean.x, variance.x)
        plain = functional.batch_norm(x.x, *given, scale.x, shift.x, is_training, eps=EPSILON)
        return plain.relu() if has_relu else plain

    def call(function: Callable[..., Tensor]) -> None:
        result = function(x.t, scale.t, shift.t, mean.t, variance.t, is_training, 0.0, EPSILON)
        if has_relu:
            result[0].relu_()

    c.gives(y, result)
    if is_training:
        c.gives(mean, lambda: channel_means(x.x), 0.1)
    c.peer("PyTorch", lambda: call(torch.native_batch_norm))
    if len(x.dims) > 3:
        c.gpu("cuDNN", lambda: call(torch.cudnn_batch_norm))


@routine("bnorm", "backward", FLOATS, weight=4)
def bnorm_backward(c: Draw) -> None:
    x, dy, dx = images(c, ["in", "in", "out"])
    mean, variance, scale = (of_channels(c, "in", x) for _ in range(3))
    d_scale, d_shift = of_channels(c, "out", x), of_channels(c, "out", x)

    def result() -> Tensor:
        r = spread((variance.x + EPSILON).rsqrt(), x)
        normal = (x.x - spread(mean.x, x)) * r
        means = spread(channel_means(dy.x), x) + normal * spread(channel_means(dy.x * normal), x)
        return spread(scale.x, x) * r * (dy.x - means)

    def given() -> tuple[object, ...]:
        return scale.t, None, None, mean.t, variance.t

    c.gives(dx, result)
    c.gives(d_shift, lambda: dy.x.transpose(0, 1).flatten(1).sum(1))
    c.agree(lambda: d_scale.y.isfinite().double(), lambda: torch.ones_like(d_scale.y))
    native, cudnn = aten.native_batch_norm_backward.default, aten.cudnn_batch_norm_backward.default
    c.peer("PyTorch", lambda: native(dy.t, x.t, *given(), True, EPSILON, [True] * 3))
    if len(x.dims) > 3:
        c.gpu("cuDNN", lambda: cudnn(x.t, dy.t, *given(), EPSILON, x.initial[:0]))
