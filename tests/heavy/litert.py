"""Runs a .tflite file in LiteRT, and holds `tluforge run` to it."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import report
from running import run_net, stacked


def interpreter_of(model, resolver=OpResolverType.BUILTIN_REF):
    keeps_all = resolver == OpResolverType.BUILTIN_REF
    interpreter = Interpreter(
        str(model),
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=keeps_all,
        num_threads=1,
    )
    interpreter.allocate_tensors()
    return interpreter


def tensor_numbers(interpreter):
    """By the names that tluforge gives. A tensor with no name of its own gets its number."""
    numbers = {}
    for it in interpreter.get_tensor_details():
        is_own = it["name"] and it["name"] not in numbers
        numbers[it["name"] if is_own else f"tensor{it['index']}"] = it["index"]
    return numbers


def names_of(interpreter, numbers):
    names = {number: name for name, number in tensor_numbers(interpreter).items()}
    return [names[it] for it in numbers]


def invoke(interpreter, feed, names, resets=True):
    numbers = tensor_numbers(interpreter)
    if resets:
        interpreter.reset_all_variables()
    for name, array in feed.items():
        interpreter.set_tensor(numbers[name], array)
    interpreter.invoke()
    return {it: interpreter.get_tensor(numbers[it]) for it in names}


def output_names(interpreter):
    return names_of(interpreter, [it["index"] for it in interpreter.get_output_details()])


def compiled(model, *options, status=0):
    """The artifact, and what `compile` says of it."""
    artifact = model.with_suffix(".h5")
    found = report("compile", model, "-o", artifact, "--with-weights", *options, status=status)
    assert not found["skipped"] and found["exact"], found["skipped"]
    return artifact, found


def assert_agrees(model, artifact, feeds, inner=()):
    """`inner` has the numbers of more tensors to compare."""
    interpreter = interpreter_of(model)
    inner = names_of(interpreter, inner)
    names = [*output_names(interpreter), *inner]
    expected = stacked([invoke(interpreter, it, names) for it in feeds])
    found = run_net(artifact, None, stacked(feeds), *(f"--tensor={it}" for it in inner))
    for name, wanted in expected.items():
        np.testing.assert_array_equal(found[name], wanted, name, strict=True)
    return found


def random_array(rng, shape, dtype, kind=0):
    """Kind 0 is uniform, 1 has only the two ends of the type, and 2 and 3 have just one of them."""
    ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype != np.float32 else (-300, 300)
    if kind:
        return rng.choice(ends if kind == 1 else [ends[kind - 2]], shape).astype(dtype)
    if dtype == np.float32:
        return (rng.integers(*ends, shape) * rng.choice([0.25, 0.0371], shape)).astype(dtype)
    return rng.integers(*ends, shape, endpoint=True).astype(dtype)


def random_feeds(rng, model, count):
    interpreter = interpreter_of(model)
    details = interpreter.get_input_details()
    inputs = dict(zip(names_of(interpreter, [it["index"] for it in details]), details, strict=True))
    return [
        {name: random_array(rng, it["shape"], it["dtype"], kind) for name, it in inputs.items()}
        for kind in [1, 2, 3, *[0] * (count - 3)]
    ]
