"""`audit` and the processors, beside Concrete's simulation and its clear evaluation."""

import os

import numpy as np
import pytest
from circuits import ALL, HI, LO, compiled, random_function, wrong_inputs
from concrete import fhe
from manual import assert_shown
from tluforge import BadInput
from tluforge.concrete import ProvedBounds, VerifiedRounding, audit

SEEDS = int(os.environ.get("TLUFORGE_SEEDS", 8))
CORNERS = [it for it in ALL if set(it) <= {LO, HI}]
WEIGHTS = np.array([[9, -7], [8, 5], [7, 6], [9, -8]])
TYPICAL = [it for it in ALL if it.sum() <= 4]


def activation(x):
    return np.rint(np.clip(np.sin(x / 20) * 9, -4, 7)).astype(np.int64)


def neuron(x):
    return activation(x @ WEIGHTS)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_circuit(seed):
    rng, function = np.random.default_rng(seed), random_function(seed)
    samples = list(rng.choice(ALL, rng.choice([4, 30, 200])))
    tried = [*rng.choice(ALL, 12), *CORNERS]
    proved = compiled(function, samples, ProvedBounds((LO, HI)))
    done = audit(proved, (LO, HI))
    assert done.verdict == "pass" and not wrong_inputs(proved, tried)
    nodes, values = proved.graph.query_nodes(ordered=True), list(map(proved.graph.evaluate, tried))
    for row in (it for it in done.nodes if "/" not in it.name):
        seen = np.array([it[nodes[int(row.name[1:])]] for it in values])
        assert row.proved.lo <= seen.min() and seen.max() <= row.proved.hi
    try:
        circuit = compiled(function, samples)
    except (AssertionError, RuntimeError):  # Concrete fails on some of the types that it samples
        return
    done = audit(circuit, (LO, HI))
    assert done.verdict != "pass" or not wrong_inputs(circuit, tried)
    assert done.verdict != "fail" or wrong_inputs(circuit, done.witness)


def test_a_witness_is_wrong_until_the_bounds_are_proved(capsys):
    circuit = compiled(neuron, TYPICAL)
    done = audit(circuit)
    assert done.verdict == "fail" and wrong_inputs(circuit, done.witness)
    assert np.array_equal(done.expected, neuron(*done.witness))
    printed = capsys.readouterr().out
    assert_shown("docs/exports.md", "Auditing a Concrete circuit", printed)
    assert "%2 = matmul" in circuit.graph.format()
    assert audit(circuit, input_range=(0, 1)).verdict == "pass"

    processor = ProvedBounds()
    repaired = compiled(neuron, TYPICAL, processor)
    assert [(it.sampled_bits, it.proved_bits) for it in processor.widenings] == [(7, 8)]
    assert "1 of 1 lookups need a wider table" in capsys.readouterr().out
    assert audit(repaired).verdict == "pass" and not wrong_inputs(repaired)
    assert all(np.array_equal(repaired.graph(x), neuron(x)) for x in ALL)


def test_an_inner_sum_may_wrap():
    def function(x):
        return activation((x @ WEIGHTS * 9 + x[:2]) - x @ WEIGHTS * 9 + 15)

    circuit = compiled(function, [*TYPICAL[:3], np.array([3, 3, 0, 0])])
    done = audit(circuit, (LO, HI))
    assert any(not it.compiled.covers(it.reached) for it in done.nodes)
    assert done.verdict == "pass" and not wrong_inputs(circuit)


@pytest.mark.parametrize("exactness", list(fhe.Exactness))
def test_an_input_that_overflows_only_in_the_rounding(exactness):
    def function(x):
        x = fhe.round_bit_pattern(x, 3, overflow_protection=False, exactness=exactness)
        return fhe.univariate(lambda it: (it // 8 + 1) % 3)(x)

    circuit = compiled(function, range(40))
    done = audit(circuit)
    assert (done.verdict, done.witness) == ("fail", (63,))
    last = 59 if exactness is fhe.Exactness.EXACT else 55
    assert audit(circuit, (0, last)).verdict == "pass" != audit(circuit, (0, last + 1)).verdict
    repaired = compiled(function, range(40), ProvedBounds())
    assert audit(repaired).reason.endswith("'x' in 0..63") and repaired.simulate(63) in (0, 2)


def test_a_product_whose_operands_differ_in_sign():
    def function(a, b):
        return a * b

    pairs = [(a, b) for a in range(8) for b in range(-4, 4)]
    circuit = compiled(function, pairs)
    done = audit(circuit)
    assert done.verdict == "fail" and circuit.simulate(*done.witness) != function(*done.witness)
    repaired = compiled(function, pairs, ProvedBounds())
    assert audit(repaired).verdict == "pass"
    assert all(repaired.simulate(a, b) == a * b for a, b in pairs)


def test_an_unknown_op_is_open_by_name():
    def function(x, y):
        return x << y

    samples = [(x, y) for x in range(4) for y in range(4)]
    done = audit(compiled(function, samples))
    assert done.verdict == "open" and "left_shift" in done.reason
    with pytest.raises(BadInput, match="left_shift"):
        compiled(function, samples, ProvedBounds())


def test_a_missing_program_is_an_error_and_no_verdict(monkeypatch, tmp_path):
    monkeypatch.setenv("TLUFORGE", str(tmp_path / "absent"))
    with pytest.raises(BadInput, match="not on the PATH"):
        audit(compiled(neuron, TYPICAL))


def test_a_table_that_is_shorter_than_its_type_is_open():
    table = fhe.LookupTable([3, 1, 4, 1, 5])
    circuit = compiled(lambda x: table[x], range(5))
    assert "no value" in audit(circuit).reason and audit(circuit, (0, 4)).verdict == "pass"


def test_ranges_are_given_for_each_argument_and_checked():
    circuit = compiled(lambda x, y: (x + y) // 2, [(7, 0), (0, 7)])
    assert audit(circuit).verdict == "fail"
    assert (
        audit(circuit, [(0, 4), (0, 3)]).verdict == audit(circuit, {"y": (0, 0)}).verdict == "pass"
    )
    assert "refuses the rest" in audit(circuit, [(0, 9), (0, 0)]).reason
    for bad in (0, 0.5), (3, 1), (1, 2, 3), [(0, 1)], {"z": (0, 1)}, (20, 30), 5:
        with pytest.raises(BadInput, match="input_range"):
            audit(circuit, bad)
    with pytest.raises(BadInput, match="not a function"):
        audit(neuron)


def rounded(x, bits):
    return (x + (1 << bits) // 2) >> bits << bits


@pytest.mark.parametrize("max_error", [0, 1, 3])
def test_rounding_is_the_coarsest_that_meets_the_bound(max_error):
    def function(x):
        y = x @ WEIGHTS
        return activation(y), y // 16, fhe.round_bit_pattern(y, 1) // 64

    def error(bits):
        y = np.arange(-45, 100)
        return max(
            np.abs(f(rounded(y, bits)) - f(y)).max() for f in (activation, lambda x: x // 16)
        )

    processor = VerifiedRounding(max_error=max_error)
    circuit = compiled(function, TYPICAL, processor)
    (it,) = processor.roundings
    bits = max(bits for bits in range(7) if error(bits) <= max_error)
    assert (len(it.lookups), it.lsbs_removed, it.max_error) == (2, bits, error(bits))
    assert len(circuit.graph.query_nodes(operation_filter="round_bit_pattern")) == 1 + (bits > 0)
    assert audit(circuit).verdict == "pass"
    for x in CORNERS:
        y = rounded(x @ WEIGHTS, bits)
        assert np.array_equal(circuit.simulate(x), (activation(y), y // 16, function(x)[2]))


def test_rounding_to_some_bits_leaves_room_at_the_top():
    processor = VerifiedRounding(keep_bits=4)
    circuit = compiled(lambda x: activation(x), range(256), processor)
    (it,), x = processor.roundings, np.arange(256)
    assert (it.lsbs_removed, it.index_bits) == (5, 4)
    assert it.max_error == np.abs(activation(rounded(x, 5)) - activation(x)).max()
    assert audit(circuit).verdict == "pass" and not wrong_inputs(
        circuit, [0, 15, 16, 239, 240, 255]
    )
    with pytest.raises(BadInput, match="even at 4 bits"):
        compiled(lambda x: activation(x), range(256), VerifiedRounding(4, max_error=1))
    with pytest.raises(BadInput, match="keep_bits or max_error"):
        VerifiedRounding()


def test_leaves_that_do_not_exclude_each_other_are_all_summed():
    def tree(paths):
        paths, leaves = np.array([paths]), np.array([[[5, 6, 7]]])

        def function(x):
            answers = (x[:2] > 1).reshape((1, 2, 1))
            return leaves @ (paths @ answers == (paths > 0).sum(2, keepdims=True))

        return audit(compiled(function, ALL)).nodes[-1].proved

    assert tree([[1, 1], [1, -1], [-1, 0]]) == (0, 7)
    assert tree([[1, 1], [1, 0], [-1, 0]]) == (0, 18)
