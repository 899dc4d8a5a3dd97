"""Seeded random Concrete functions, on so few inputs that all can be tried."""

import itertools

import numpy as np
from concrete import fhe

LO, HI = 0, 3  # of each of the four numbers of the input
ALL = [np.array(it) for it in itertools.product(range(LO, HI + 1), repeat=4)]


def narrowed(rng, x):
    """A lookup that gives at most four bits, with or without a rounding before it."""
    shift, lo = int(rng.integers(0, 3)), int(rng.choice([-4, 0]))
    way = rng.integers(4) if shift else 0
    if way == 1:
        x = fhe.truncate_bit_pattern(x, shift)
    elif way:
        x = fhe.round_bit_pattern(x, shift, overflow_protection=bool(way == 2))
    gains = rng.uniform(0.1, 0.6, x.shape[-1:])
    return rng.choice(
        [
            lambda: np.clip(np.rint(x * gains), lo, 7).astype(np.int64),
            lambda: (np.sin(x * gains) * 3.5 - lo / 2).astype(np.int64),
            lambda: fhe.univariate(lambda it: it // 4 % 5 + lo)(x),
            lambda: (x > rng.integers(0, 9, x.shape)) * 3,
        ]
    )()


def dense(rng, x):
    return x @ rng.integers(-3, 4, (4, 4)) + rng.integers(-4, 9, 4)


def square(x):
    return x.reshape((2, 2))


def padded(x):
    image = fhe.zeros((1, 1, 3, 3)) + 1
    image[0, 0, 1:, 1:] = square(x)
    return image


LINEAR = [
    dense,
    lambda rng, x: dense(rng, x) - 2 * np.sum(x, keepdims=True),
    lambda rng, x: (rng.integers(-3, 4, (2, 2)) @ np.transpose(square(x))).reshape((4,)) + 8,
    lambda rng, x: np.concatenate((-x[2:], x[::-2] * 3)) * 2 + 1,
    lambda rng, x: fhe.conv(padded(x), rng.integers(-3, 4, (1, 1, 2, 2)), [9]).reshape((4,)),
    lambda rng, x: fhe.array([np.dot(x, rng.integers(-2, 4, 4)), x[0] * 4, x[3], np.sum(x)]),
]
JOINS = [
    lambda a, b: a * b,
    lambda a, b: (square(a) @ square(b)).reshape((4,)),
    lambda a, b: np.dot(a, b) + a,
    np.maximum,
    np.minimum,
    lambda a, b: (a < b) + (a == b) * 2,
    lambda a, b: np.abs(a) ^ np.abs(b),
    lambda a, b: fhe.multivariate(lambda p, q: (p * p + q) % 7)(a, b),
    lambda a, b: np.max(a) + np.min(square(b), axis=0, keepdims=True)[0, 1] + a,
    lambda a, b: fhe.maxpool(padded(a), (2, 2)).reshape((4,)) - b,
    lambda a, b: fhe.relu(a - b) + fhe.bits(np.abs(b))[0],
]


def random_function(seed):
    def function(x):
        rng = np.random.default_rng(seed)
        earlier = [x]
        for _ in range(rng.integers(1, 3)):
            x = narrowed(rng, rng.choice(LINEAR)(rng, x))
            if rng.random() < 0.6:
                x = rng.choice(JOINS)(x, earlier[rng.integers(len(earlier))])
                x = np.clip(x, -4, 7) if rng.random() < 0.7 else x
            earlier.append(x)
        return rng.choice(LINEAR)(rng, x) if rng.random() < 0.5 else x

    return function


def compiled(function, samples, *processors, **options):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    configuration = fhe.Configuration(
        additional_pre_processors=list(processors),
        dump_artifacts_on_unexpected_failures=False,
        fhe_simulation=True,
        fhe_execution=False,
        p_error=1e-12,
    )
    compiler = fhe.Compiler(function, dict.fromkeys(names, "encrypted"))
    return compiler.compile(samples, configuration, **options)


def wrong_inputs(circuit, inputs=ALL):
    return [x for x in inputs if not np.array_equal(circuit.simulate(x), circuit.graph(x))]
