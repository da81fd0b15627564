"""Fourier transforms and random numbers."""

import ctypes
import math
from collections.abc import Callable

import numpy as np
import scipy.fft
import torch
from arrays import Array, Tensor
from draw import MAX_LENGTH, Draw, routine
from tensors import dimensions
from vendor import Binder, Custom, Raw, Step, Unavailable, nvidia

NORMS = {"Backward": "backward", "Ortho": "ortho", "Forward": "forward"}
# The values of `cufftType`.
FFT_TYPES = {"R2C": 0x2A, "C2R": 0x2C, "C2C": 0x29, "D2Z": 0x6A, "Z2D": 0x6C, "Z2Z": 0x69}
PHILOX = 161


def cufft(
    x: Array, y: Array, lengths: list[int], is_inverse: bool
) -> Callable[[Binder], list[Step]]:
    """The transform of packed arrays along their last dimensions, with no scaling."""

    def steps(binder: Binder) -> list[Step]:
        letters = {"f32": "R", "f64": "D", "c32": "C", "c64": "Z"}
        kind, library = f"{letters[x.type]}2{letters[y.type]}", nvidia("fft")
        plan, count = ctypes.c_int(), math.prod(x.dims[: -len(lengths)])
        sizes, packed = (ctypes.c_int * len(lengths))(*lengths), (None, 1, 0) * 2
        if library.cufftPlanMany(
            ctypes.byref(plan), len(lengths), sizes, *packed, FFT_TYPES[kind], count
        ):
            raise Unavailable("cuFFT has no plan")
        binder.releases.append(lambda: library.cufftDestroy(plan))
        addresses = [binder.address(array.t) for array in (x, y)]
        direction = [1 if is_inverse else -1] * (x.type == y.type)
        return [Raw(getattr(library, "cufftExec" + kind), plan, *addresses, *direction)]

    return steps


@routine("fft", "forward inverse forward_real inverse_real", ["c32", "c32", "c64"], weight=3)
def fft(c: Draw) -> None:
    is_inverse, is_real = c.name.startswith("inverse"), c.name.endswith("real")
    is_in_place, norm = c.mode(False, False, True), c.mode("Backward", "Backward", *NORMS)
    rank = c.modes.choice([1, 1, 2, 3])
    dims = dimensions(c, rank + c.modes.choice([0, 1, 1]))
    is_usual = c.modes.random() < 0.75
    axes = list(range(len(dims))[-rank:] if is_usual else c.modes.sample(range(len(dims)), rank))
    for axis in axes:
        # Half of the lengths have only small factors.
        dims[axis] = scipy.fft.next_fast_len(dims[axis]) if c.shapes.random() < 0.5 else dims[axis]
    lengths, half = [dims[axis] for axis in c.arg(axes)], dims.copy()
    half[axes[-1]] = c.arg(lengths[-1]) // 2 + 1
    c.work = 32 * math.prod(dims)
    name = ("i" * is_inverse) + ("r" * is_real) + "fftn"

    def transform(library: object, x: Tensor, **options: object) -> Tensor:
        return getattr(library, name)(x, lengths, axes, NORMS[norm], **options)

    def reals(spectrum: Tensor) -> Tensor:
        """The real numbers that a transform in place keeps in the memory of the complex ones."""
        pairs = torch.view_as_real(spectrum.movedim(axes[-1], -1).contiguous())
        return pairs.flatten(-2)[..., : lengths[-1]].movedim(-1, axes[-1])

    def spectrum(values: Tensor) -> Tensor:
        return torch.fft.rfftn(values.real.new_empty(dims).uniform_(-1, 1), dim=axes, norm="ortho")

    if is_real and is_in_place and axes[-1] == len(dims) - 1:
        x = y = c.tensor("inout", half, values=spectrum if is_inverse else None)
        if is_inverse:
            c.agree(lambda: reals(y.y), lambda: transform(torch.fft, x.x))
        else:
            c.gives(y, lambda: transform(torch.fft, reals(y.x)))
            x = c.tensor("scratch", dims, values=torch.clone, type=c.real)
    else:
        c.args[0] = is_in_place = is_in_place and not is_real
        sides = [(dims, c.real), (half, c.type)] if is_real else [(dims, c.type)] * 2
        (x_dims, x_type), (y_dims, y_type) = sides[::-1] if is_inverse else sides
        values = spectrum if is_real and is_inverse else None
        x = c.tensor("inout" if is_in_place else "in", x_dims, values=values, type=x_type)
        y = x if is_in_place else c.tensor("out", y_dims, type=y_type)
        c.gives(y, lambda: transform(torch.fft, x.x))
        # cuFFT has no scaling, and its transforms to real numbers destroy their input.
        is_scaled = norm != ("Forward" if is_inverse else "Backward")
        is_aligned = not is_real or not (x.offset % 2 or y.offset % 2)
        if c.is_gpu and is_usual and is_aligned and not (is_real and is_inverse):
            scaling: list[Step] = [lambda: y.t.mul_(0.5)] * is_scaled
            c.peer("cuFFT", Custom(cufft(x, y, lengths, is_inverse)), *scaling)
    c.torch(lambda: transform(torch.fft, x.t))
    c.cpu("SciPy", lambda: transform(scipy.fft, x.n, workers=torch.get_num_threads()))


def curand(x: Array, name: str, *parameters: object) -> Callable[[Binder], list[Step]]:
    def steps(binder: Binder) -> list[Step]:
        library, generator = nvidia("rand"), ctypes.c_void_p()
        library.curandCreateGenerator(ctypes.byref(generator), PHILOX)
        binder.releases.append(lambda: library.curandDestroyGenerator(generator))
        function = getattr(library, "curandGenerate" + name + "Double" * (x.type == "f64"))
        return [
            Raw(function, generator, binder.address(x.t), ctypes.c_size_t(x.dims[0]), *parameters)
        ]

    return steps


@routine("random", "uniform normal lognormal exponential gamma bernoulli", ["f32", "f32", "f64"])
@routine("random", "bits integers poisson", ["i32"])
def fill(c: Draw) -> None:
    choices = {"gamma": [0.5, 2.0, 20.0], "poisson": [0.5, 4.0, 100.0], "bernoulli": [0.1, 0.5]}
    p = c.mode(*(choices | {"integers": [10.0, 1e6]}).get(c.name, [1.0]))
    x, rng = c.tensor("out", [c.size(MAX_LENGTH)]), np.random.default_rng(1)
    n, dtype = x.dims[0], np.float32 if c.type == "f32" else np.float64
    c.work, shapes = 64 * n, c.tensor("scratch", [1], values=lambda x: 0 * x + p, type="f32")
    # The mean, the variance, and the calls of PyTorch and NumPy.
    table: dict[str, tuple[float, float, Step, Step]] = {
        "uniform": (0.5, 1 / 12, lambda: x.t.uniform_(), lambda: rng.random(dtype=dtype, out=x.n)),
        "normal": (0, 1, lambda: x.t.normal_(), lambda: rng.standard_normal(dtype=dtype, out=x.n)),
        "lognormal": (
            math.e**0.5,
            math.e**2 - math.e,
            lambda: x.t.log_normal_(0, 1),
            lambda: rng.lognormal(size=n),
        ),
        "exponential": (
            1,
            1,
            lambda: x.t.exponential_(),
            lambda: rng.standard_exponential(dtype=dtype, out=x.n),
        ),
        "gamma": (
            p,
            p,
            lambda: torch._standard_gamma(shapes.t.to(x.t).expand(n)),
            lambda: rng.standard_gamma(p, dtype=dtype, out=x.n),
        ),
        "bernoulli": (
            p,
            p - p * p,
            lambda: x.t.bernoulli_(p),
            lambda: rng.random(n, np.float32) < p,
        ),
        "bits": (
            0,
            2**64 / 12,
            lambda: x.t.random_(),
            lambda: rng.integers(2**32, size=n, dtype="u4"),
        ),
        "integers": (
            (p - 1) / 2,
            (p * p - 1) / 12,
            lambda: x.t.random_(int(p)),
            lambda: rng.integers(int(p), size=n, dtype="i4"),
        ),
        "poisson": (p, p, lambda: torch.poisson(shapes.t.expand(n)), lambda: rng.poisson(p, n)),
    }
    mean, variance, with_torch, with_numpy = table[c.name]

    def deviations() -> Tensor:
        """Of the sample's mean and variance, each in units of a generous bound."""
        z = (x.y - mean) / variance**0.5
        return torch.stack([z.mean() / 10, (z.square().mean() - 1) / 100]) * n**0.5

    c.agree(deviations, lambda: deviations().clamp(-1, 1))
    c.torch(with_torch)
    c.numpy(with_numpy)
    real = ctypes.c_float if c.type == "f32" else ctypes.c_double
    functions: dict[str, tuple[str, list[object]]] = {
        "uniform": ("Uniform", []),
        "normal": ("Normal", [real(0), real(1)]),
        "lognormal": ("LogNormal", [real(0), real(1)]),
        "bits": ("", []),
        "poisson": ("Poisson", [ctypes.c_double(p)]),
    }
    # cuRAND stores whole vectors, and so needs an aligned start.
    if c.name in functions and not x.offset:
        c.gpu("cuRAND", Custom(curand(x, functions[c.name][0], *functions[c.name][1])))
