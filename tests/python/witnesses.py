"""Calls `tluforge witness`, and holds what it says to other runs of the inputs that it saved."""

import json

import numpy as np
from exports import outputs_of, with_outputs
from harness import report
from running import run_net, stacked


def search(artifact, *options, status=0, **how):
    folder = artifact.parent / "found"
    found = report("witness", artifact, "-o", folder, "-q", *options, status=status, **how)
    assert json.loads((folder / "witness.json").read_text()) == found
    assert {it.name for it in folder.iterdir()} >= {*found["files"]}
    return found


def saved(artifact, name):
    with np.load(artifact.parent / "found" / name) as file:
        return dict(file)


def check_figures(artifact, found):
    """Each end is what `run` gives on its file, and is inside the proved domain."""
    names = sorted({it for row in found["witnesses"] for it in row["files"]})
    if not names:
        return
    probed = run_net(artifact, None, stacked([saved(artifact, it) for it in names]), "--probes")
    sites = report("inspect", artifact)["sites"]
    places = [(n, k) for n, site in enumerate(sites) for k in range(len(site["inputs"]))]
    rows = sorted(found["witnesses"], key=lambda it: [s["name"] for s in sites].index(it["site"]))
    for (number, k), row in zip(places, rows, strict=True):
        x, source = probed[f"tluforge/site{number}/input{k}"], sites[number]["inputs"][k]
        low, high = (x[names.index(it)] for it in row["files"])
        assert row["reached"] == [low.min(), high.max()] == [x.min(), x.max()]
        assert row["proved"] == [source["lo"], source["hi"]]
        assert source["lo"] <= x.min() and x.max() <= source["hi"]


def measure(model, names, feeds):
    """The range of each tensor over the feeds, by onnxruntime."""
    ranges = dict.fromkeys(names, (np.inf, -np.inf))
    tapped = with_outputs(model, names)
    for first in range(0, len(feeds), 10):
        for values in outputs_of(tapped, feeds[first : first + 10]):
            for name, (lo, hi) in ranges.items():
                ranges[name] = (
                    min(lo, float(values[name].min())),
                    max(hi, float(values[name].max())),
                )
    return ranges


def confirm_broken(model, artifact, found):
    """onnxruntime, on the original model, takes each tensor out of its range too."""
    names = [it["tensor"] for it in found["broken"]]
    tapped = with_outputs(model, names)
    for first in range(0, len(names), 10):
        rows = found["broken"][first : first + 10]
        outputs = outputs_of(tapped, [saved(artifact, it["file"]) for it in rows])
        for row, values in zip(rows, outputs, strict=True):
            x, (lo, hi) = values[row["tensor"]], row["range"]
            assert float(x.min()) < lo or float(x.max()) > hi, row


def break_sampled_ranges(model, path, feeds, *options, **how):
    """Attacks the range of each layer's sums over the feeds, and returns the share that broke."""
    artifact, file = path.with_suffix(".h5"), path.with_suffix(".json")
    sites = report("compile", path, "-o", artifact, "--with-weights")["sites"]
    layers = {it.output[0] for it in model.graph.node if it.op_type in ("Conv", "Gemm", "MatMul")}
    names = sorted({it["tensor"] for site in sites for it in site["inputs"]} & layers)
    file.write_text(json.dumps(measure(model, names, feeds)))
    found = search(artifact, "--ranges", file, *options, status=1, **how)
    confirm_broken(model, artifact, found)
    return len(found["broken"]), len(names)
