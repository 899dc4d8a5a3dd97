"""Looks for a false claim in an artifact with weights, by plain NumPy and apart from the checker.

Every element gets bounds of its own, and every point of a cell is evaluated, or a sample of them if
there are more than MOST_POINTS. So what this calls false is false, and it misses nothing in a small
artifact of monotone ops.
"""

import itertools
from types import SimpleNamespace

import h5py
import numpy as np
from harness import read_sites
from onnx.helper import tensor_dtype_to_np_dtype
from scipy.special import erf

MOST_POINTS = 1 << 21
INT = 255


class Untrue(Exception):
    pass


def claim(is_true, what):
    if not np.all(is_true):
        raise Untrue(what)


def names_of(dataset, column):
    return {number: it for it, number in h5py.check_enum_dtype(dataset.dtype[column]).items()}


def on_words(op):
    return lambda a, b: np.where(np.isnan(a + b), np.nan, op(np.int64(a), np.int64(b)))


PRIMITIVES = {
    "neg": np.negative,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "pow": np.power,
    "erf": erf,
    "at_least": lambda a, b: np.where(a >= b, a, np.nan),
    "at_most": lambda a, b: np.where(a <= b, a, np.nan),
    "guard": lambda a, b: np.where(np.isnan(b), np.nan, a),
    "select": lambda a, b, c: np.where(np.isnan(a), np.nan, np.where(a != 0, b, c)),
    "scale": lambda a, b: a * 2.0 ** np.trunc(b),
    **{f"bit_{it}": on_words(getattr(np, f"bitwise_{it}")) for it in ("and", "or", "xor")},
    **{f"a{it}": getattr(np, f"arc{it}") for it in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
PRECISIONS = [np.float64, np.float32, np.float16]


def evaluate(code, names, inputs, params=()):
    values = []
    for op, precision, operands, literal in code.tolist():
        name = names[op]
        if name in ("input", "param", "literal"):
            value = {"input": inputs, "param": params}[name][operands[0]] if op < 2 else literal
        else:
            count = 3 if name == "select" else 2 if 11 <= op <= 28 or name == "pow" else 1
            function = PRIMITIVES.get(name) or getattr(np, name)
            value = function(*(values[it] for it in operands[:count]))
        values.append(np.asarray(value, float).astype(PRECISIONS[precision]).astype(float))
    return values[-1]


def read_nodes(file):
    words, code = iter(file["net_words"][:].tolist()), file["net_code"][:]
    weights = np.split(file["weights"][:], np.cumsum(file["weight_index"]["size"], dtype=int))
    ops = names_of(file["net_nodes"], "op")
    for row in file["net_nodes"][:]:
        node = SimpleNamespace(**dict(zip(row.dtype.names, row.tolist(), strict=True)))
        node.op, data = ops[node.op], weights[node.weights]
        if node.op == "constant" and not node.weights:
            data = np.int64([next(words)])
        unused = 3 * node.batch_axes + 2 * node.has_label
        node.shape, node.operands, node.attributes, _ = (
            [next(words) for _ in range(it)]
            for it in (node.rank, node.operands, node.attributes, unused)
        )
        node.code, code = code[: node.instructions], code[node.instructions :]
        if node.op == "constant":
            dtype = tensor_dtype_to_np_dtype(node.element_type)
            elements = np.frombuffer(data, dtype, int(np.prod(node.shape)))
            node.elements = elements.astype(float).reshape(node.shape)
        yield node


# Bounds are a pair of arrays, or None for a tensor of which nothing is known.
def hull(values):
    values = np.array(np.broadcast_arrays(*values))
    return np.fmin.reduce(values), np.fmax.reduce(values)


def corners(function, *operands):
    return hull([function(*it) for it in itertools.product(*operands)])


def each(function, *operands):
    return tuple(function(*it) for it in zip(*operands, strict=True))


def taps(node, x, fill):
    """Each place of a sliding kernel, with what each element of the result reads there."""
    _, kernel, stride, dilation, before, *_ = np.reshape(node.attributes[3:], (-1, 7)).T
    is_transposed = node.op == "convolution" and node.variant
    for tap in np.ndindex(*kernel):
        y = x
        for k, length in enumerate(node.shape[2:]):
            offset, places = tap[k] * dilation[k] - before[k], np.arange(length)
            at = (places - offset) / stride[k] if is_transposed else places * stride[k] + offset
            y = take_or_fill(y, np.where(at % 1, -1, at).astype(int), k + 2, fill)
        yield tap, y


def take_or_fill(x, at, axis, fill):
    edge = np.broadcast_to(fill, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    at = np.where((at < 0) | (at >= x.shape[axis]), -1, at)
    return np.concatenate([x, edge], axis).take(at, axis)


def convolution(node, x, w):
    groups, (n, _, *places), total = node.attributes[0], node.shape, (0, 0)
    w = each(lambda it: it.reshape(groups, -1, *it.shape[1:]).swapaxes(1, 1 + node.variant), w)
    for (tap, lo), (_, hi) in zip(taps(node, x[0], 0), taps(node, x[1], 0), strict=True):
        reads = [it.reshape(n, groups, 1, -1, np.prod(places)) for it in (lo, hi)]
        terms = corners(np.multiply, reads, [it[(..., *tap, None)] for it in w])
        total = each(lambda old, new: old + new.sum(3).reshape(node.shape), total, terms)
    return total


def matmul(node, a, b):
    a, b = (
        each(np.transpose, it) if swaps else it
        for it, swaps in zip((a, b), node.attributes, strict=True)
    )
    a = each(lambda it: np.atleast_2d(it)[..., None], a)
    b = each(lambda it: (it if it.ndim > 1 else it[:, None])[..., None, :, :], b)
    if node.variant == 1:
        return b[0].min(-2), b[1].max(-2)
    return each(lambda it: it.sum(-2).reshape(node.shape), corners(np.multiply, a, b))


def take(node, x, fill=None, positions=None):
    axis, start, step, border = node.attributes
    n, at = x[0].shape[axis], start + step * np.arange(node.shape[axis])
    at = at if positions is None else positions[0].astype(int).ravel()
    mirrored = n - 1 - abs(at % max(2 * n - 2, 1) - (n - 1))
    at = [at, at.clip(0, n - 1), mirrored, at % n][border]
    return each(lambda it, edge: take_or_fill(it, at, axis, edge), x, fill or (np.nan, np.nan))


def gather(node, x, indices):
    (axis,), at = node.attributes, np.zeros(indices, int)
    return x[0].min(axis, keepdims=True).take(at, axis), x[1].max(axis, keepdims=True).take(
        at, axis
    )


def of_type(number):
    dtype = tensor_dtype_to_np_dtype(number)
    if dtype.kind in "iu":
        return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
    return (-1e30, 1e30) if dtype.kind == "f" else None


def enter(x, lo, hi):
    lo, hi = (np.where(abs(it) < 2**53 - 1, it, it * np.inf) for it in (lo[0], hi[1]))
    claim(x is None or (lo <= x[0]) & (x[1] <= hi), "an enter leaves out a value")
    return lo, hi


def assume(node, x, lo=None, hi=None):
    if x is None or lo is None:
        return (0, 1) if node.variant == 2 else x
    return np.clip(x[0], lo[0], hi[1]), np.clip(x[1], lo[0], hi[1])


def compute(node, xs, names):
    read = sorted({it[0] for it in node.code["operands"][node.code["op"] == 0].tolist()})
    if any(xs[it] is None for it in read):
        return None

    def at(*ends):
        return evaluate(node.code, names, dict(zip(read, ends, strict=True)))

    return corners(at, *(xs[it] for it in read))


def through_site(site, xs):
    for k, (lo, hi) in enumerate(xs):
        is_inside = (site.per_cell("lo", k) <= lo) & (hi <= site.per_cell("hi", k))
        claim(is_inside, f"{site.name}: a domain leaves out a value")
    return site.per_cell("output_lo"), site.per_cell("output_hi")


def bound_integers(node, xs):
    x, variant, attributes = xs[0], node.variant, node.attributes
    match node.op:
        case "convolution" | "matmul":
            a, b = (corners(np.subtract, xs[k], xs[k + 2]) for k in (0, 1))
            return each(np.add, (matmul if node.op == "matmul" else convolution)(node, a, b), xs[4])
        case "pool":
            fold, fill = [(np.sum, 0), (np.max, -np.inf)][variant]
            return each(lambda it: fold([y for _, y in taps(node, it, fill)], 0), x)
        case "reduce":
            axes = tuple(k for k in range(x[0].ndim) if attributes[0] >> k & 1)
            return each(lambda it: [it.sum, it.max, it.min][variant](axes).reshape(node.shape), x)
        case "add":
            return corners([np.add, np.subtract][variant], *xs)
        case "select":
            return corners(np.where, *xs)
        case "reshape":
            return each(lambda it: it.reshape(node.shape), x)
        case "transpose":
            return each(lambda it: it.transpose(attributes), x)
        case "take":
            return take(node, *xs)
        case "concat":
            return each(lambda *parts: np.concatenate(parts, *attributes), *xs)
    assert node.op == "broadcast"
    return x


def check_domains(file, sites):
    nodes, bounds, names = list(read_nodes(file)), [], names_of(file["net_code"], "op")
    for node in nodes:
        xs, y = [bounds[it] if it >= 0 else None for it in node.operands], None
        if node.op == "constant":
            y = node.elements, node.elements
        elif node.op == "input":
            y = of_type(node.type)
        elif node.op == "enter":
            y = enter(*xs)
        elif node.op == "assume":
            y = assume(node, *xs)
        elif node.op == "compute":
            y = compute(node, xs, names)
        elif node.op == "site":
            y = through_site(sites[node.attributes[0]], xs)
        elif node.op == "gather" and node.type == INT:
            y = gather(node, xs[0], nodes[node.operands[1]].shape)
        elif node.type == INT:
            y = bound_integers(node, xs)
        bounds.append(y and tuple(np.broadcast_to(np.float64(it), node.shape) for it in y))


def points_of(cell, inputs):
    ends = list(zip(cell["lo"][:inputs].tolist(), cell["hi"][:inputs].tolist(), strict=True))
    if np.prod([hi - lo + 1.0 for lo, hi in ends]) <= MOST_POINTS:
        return [it.ravel() for it in np.meshgrid(*(np.arange(lo, hi + 1) for lo, hi in ends))]
    rng = np.random.default_rng(0)
    return [np.r_[lo, hi, rng.integers(lo, hi + 1, MOST_POINTS // 8)] for lo, hi in ends]


def rebased(x, multiplier, shift, scheme, zero, lo, hi):
    def up(it, bits):
        return (it + (1 << bits >> 1)) >> bits

    def away(it, bits):
        return np.sign(it) * up(abs(it), bits)

    def double(it, bits):
        return away(up(it, min(bits, 31)), max(bits - 31, 0))

    is_small = int(abs(x).max()) * multiplier < 2**61 and shift < 62
    divide = {1: away, 2: up, 3: np.right_shift, 4: double}[scheme]
    y = divide(x.astype(int if is_small else object) * multiplier, shift)
    return np.clip(y + zero, lo, hi).astype(float)


def check_indices(site, xs):
    for rule, x in zip(site.inputs, xs, strict=True):
        shift, bits = int(rule["lsbs_removed"]), int(rule["index_bits"])
        index = (x + (1 << shift >> 1) * int(rule["rounding"] == 0)) >> shift
        index += (1 << bits >> 1) * int(rule["index_signed"])
        claim(rule["clamped"] or index >> bits == 0, f"{site.name}: an index leaves its table")


def check_site(file, number, site, settings):
    row, error = file["sites"][number], int(file["results"][number]["max_error"])
    code = file["code"][:][row["first_instruction"] :][: row["instructions"]]
    params = file["params"][:][row["first_param"] :][: row["cells"] * row["params"]]
    names, index = names_of(file["code"], "op"), file["table_index"][:]
    is_exact = settings["exact"] and row["kind"] != 1 and not len(file["site_settings"])
    bound = settings["max_error"] if settings["max_error"] >= 0 else 1 if is_exact else np.inf
    claim(error + row["drift"] * (not row["inner"]) <= bound, f"{site.name}: it may not pass")
    for k, (cell, own) in enumerate(zip(site.cells, np.split(params, row["cells"]), strict=True)):
        xs, where = points_of(cell, row["inputs"]), f"{site.name}, cell {k}"
        limit = 2.0 ** ((settings["limit_bits"] or 54) - 1)
        claim((-limit <= xs[0]) & (xs[0] < limit), f"{where}: an input overflows")
        if row["kind"] == 0:
            check_indices(site, xs)
        if row["kind"] == 1:
            got = rebased(*xs, *file["rebases"][int(row["first_rebase"]) + k].tolist())
        else:
            got = site.forms[k](*xs) if site.forms else site.look_up_in(k, *xs)
        y = evaluate(code, names, xs, own)
        claim(settings["allow_undefined"] or ~np.isnan(y), f"{where}: it is undefined")
        most = 0 if row["kind"] == 2 and index[cell["table"]]["exact"] else error
        claim(~(abs(y - got) > most), f"{where}: it errs by more than it records")
        escapes = (np.fmin(y, got) < cell["output_lo"]) | (np.fmax(y, got) > cell["output_hi"])
        claim(~escapes, f"{where}: it leaves its output")


def check_claims(path):
    sites = list(read_sites(path).values())
    with h5py.File(path) as file, np.errstate(all="ignore"):
        settings = file["settings"][0]
        claim(not len(file["risks"]) and not len(file["wrong_entries"]), "it lists failures")
        claim(not len(file["skipped"]) or not settings["fail_on_skipped"], "it skips a node")
        check_domains(file, sites)
        for number, site in enumerate(sites):
            check_site(file, number, site, settings)


def falsehood(path):
    """What is false in an artifact that passed, or None. One that has no meaning is false too."""
    try:
        return check_claims(path)
    except Untrue as error:
        return str(error)
    except (ValueError, LookupError, StopIteration, RuntimeError, OverflowError) as error:
        return f"it is malformed: {error!r}"
