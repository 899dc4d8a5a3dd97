"""Small transformers with random weights, in the ways that exporters write them."""

import numpy as np
from graphs import Graph
from normalizers import spelt_norm

MS = {"domain": "com.microsoft"}
LOWEST = float(np.finfo(np.float32).min)


def packed(codes, bits):
    """Packs the last axis into bytes, the first number in the lowest bits."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    shifted = codes.reshape(*codes.shape[:-1], -1, each) << bits * np.arange(each)
    return np.uint8(shifted.sum(-1))


class Decoder(Graph):
    """Llama's layout: RMSNorm, rotary embeddings, grouped queries, SwiGLU and 4-bit weights."""

    WIDTH, HEADS, GROUPS, HEAD, WORDS = 64, 4, 2, 16, 50

    def __init__(self, style, fresh, past=0):
        super().__init__(23)
        self.style, self.fresh, self.past = style, fresh, past
        self.rng, self.caches = np.random.default_rng(0), []
        angles = np.arange(64)[:, None] * 100 ** -np.linspace(0, 1, self.HEAD // 2)
        self.angles = np.float32(np.cos(angles)), np.float32(np.sin(angles))
        self.positions = np.arange(past, past + fresh)[None]

    def dense(self, x, rows, columns):
        codes = packed(self.rng.integers(0, 16, (columns, rows // 32, 32)), 4)
        scales = np.float32(self.rng.uniform(0.1, 0.3, (columns, rows // 32)) / rows**0.5)
        return self.op("MatMulNBits", x, codes, scales, K=rows, N=columns, block_size=32, **MS)

    def norm(self, x):
        gain = np.float32(self.rng.normal(1, 0.3, self.WIDTH))
        if self.style == "spelt":
            return self.op("Mul", gain, spelt_norm(self, x, False, 1e-5, 1))
        op = "RMSNormalization" if self.style == "standard" else "SimplifiedLayerNormalization"
        return self.op(op, x, gain, epsilon=1e-5)

    def cache(self, name):
        name = f"{name}{len(self.caches) // 2}"
        self.caches.append(name)
        return self.input(f"past_{name}", np.float32, [1, self.GROUPS, "past", self.HEAD])

    def heads(self, x):
        x = self.op("Reshape", x, np.int64([1, self.fresh, -1, self.HEAD]))
        return self.op("Transpose", x, perm=[0, 2, 1, 3])

    def rotated(self, x):
        if self.style == "standard":
            return self.op("RotaryEmbedding", x, *self.angles, self.positions)
        cos, sin = (np.tile(it[self.positions], 2)[None] for it in self.angles)
        low, high = self.op("Split", x, axis=-1, num_outputs=2, out=[f"{x}.low", f"{x}.high"])
        turned = self.op("Concat", self.op("Neg", high), low, axis=-1)
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", turned, sin))

    def visible(self):
        causal = np.tri(self.fresh, self.past + self.fresh, self.past, bool)
        return self.op("And", causal, self.op("Cast", "mask", to=9))

    def repeated(self, x):
        x = self.op("Unsqueeze", x, np.int64([2]))
        x = self.op("Expand", x, np.int64([1, 1, self.HEADS // self.GROUPS, 1, 1]))
        return self.op("Reshape", x, np.int64([1, self.HEADS, -1, self.HEAD]))

    def attention(self, q, k, v):
        pasts, outputs = [self.cache("key"), self.cache("value")], [f"{q}.y", *self.caches[-2:]]
        if self.style == "contrib":
            last = self.op(
                "Sub", self.op("ReduceSum", "mask", np.int64([1]), keepdims=0), np.int64(1)
            )
            lengths = self.op("Cast", last, to=6), np.int32(self.past + self.fresh)
            options = {"num_heads": self.HEADS, "kv_num_heads": self.GROUPS, "do_rotary": 1}
            inputs = q, k, v, *pasts, *lengths, *self.angles
            return self.op("GroupQueryAttention", *inputs, out=outputs, **options, **MS)[0]
        q, k, v = self.rotated(self.heads(q)), self.rotated(self.heads(k)), self.heads(v)
        if self.style == "standard":
            y = self.op("Attention", q, k, v, self.visible(), *pasts, out=outputs)[0]
        else:
            k = self.repeated(self.op("Concat", pasts[0], k, axis=2, out=outputs[1]))
            v = self.repeated(self.op("Concat", pasts[1], v, axis=2, out=outputs[2]))
            scores = self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2]))
            mask = self.op("Where", self.visible(), 0.0, LOWEST)
            shares = self.op("Softmax", self.op("Add", self.op("Mul", scores, 0.25), mask))
            y = self.op("MatMul", self.op("Where", self.op("IsNaN", shares), 0.0, shares), v)
        y = self.op("Transpose", y, perm=[0, 2, 1, 3])
        return self.op("Reshape", y, np.int64([1, self.fresh, -1]))

    def layer(self, x):
        h, width = self.norm(x), self.WIDTH
        parts = (
            self.dense(h, width, n * self.HEAD) for n in (self.HEADS, self.GROUPS, self.GROUPS)
        )
        x = self.op("Add", x, self.dense(self.attention(*parts), width, width))
        h = self.norm(x)
        gate = self.dense(h, width, 128)
        y = self.op(
            "Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), self.dense(h, width, 128)
        )
        return self.op("Add", x, self.dense(y, 128, width))

    def whole(self, layers):
        ids = self.input("ids", np.int64, [1, self.fresh])
        self.input("mask", np.int64, [1, self.past + self.fresh])
        x = self.op("Gather", np.float32(self.rng.normal(0, 1, (self.WORDS, self.WIDTH))), ids)
        for _ in range(layers):
            x = self.layer(x)
        self.op("Identity", self.dense(self.norm(x), self.WIDTH, self.WORDS), out="logits")
        return self.model("logits", *self.caches)
