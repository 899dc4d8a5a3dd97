"""Writes .tflite files, field by field, with no use of the program's own schema."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "int16": 7, "int8": 9}
TYPES |= {"resource": 13}

# For each op: its code, the number of its table of options, and the fields of that in struct's
# letters. A capital L is a list, and S a string.
SLIDING = "padding:b stride_w:i stride_h:i"
POOLING = f"5 {SLIDING} filter_w:i filter_h:i activation:b"
OPS = {
    "ADD": "0 11 activation:b pot:b",
    "AVERAGE_POOL_2D": f"1 {POOLING}",
    "CONCATENATION": "2 10 axis:i activation:b",
    "CONV_2D": f"3 1 {SLIDING} activation:b dilation_w:i dilation_h:i bias_type:b",
    "DEPTHWISE_CONV_2D": f"4 2 {SLIDING} multiplier:i activation:b dilation_w:i dilation_h:i",
    "DEPTH_TO_SPACE": "5 94 block:i",
    "DEQUANTIZE": "6",
    "FULLY_CONNECTED": "9 8 activation:b format:b keep:b asymmetric:b bias_type:b",
    "L2_NORMALIZATION": "11 12 activation:b",
    "LOGISTIC": "14",
    "LOCAL_RESPONSE_NORMALIZATION": "13",
    "MAX_POOL_2D": f"17 {POOLING}",
    "MUL": "18 21 activation:b of_a_later_version:i",
    "RELU": "19",
    "RELU_N1_TO_1": "20",
    "RELU6": "21",
    "RESHAPE": "22 17 shape:L",
    "RESIZE_BILINEAR": "23 15 height:i width:i corners:b half:b",
    "SOFTMAX": "25 9 beta:f",
    "SPACE_TO_DEPTH": "26 19 block:i",
    "SVDF": "27 6 rank:i activation:b",
    "TANH": "28",
    "PAD": "34",
    "GATHER": "36 23 axis:i",
    "BATCH_TO_SPACE_ND": "37",
    "SPACE_TO_BATCH_ND": "38",
    "TRANSPOSE": "39",
    "MEAN": "40 27 keep:b",
    "SUB": "41 28 activation:b pot:b",
    "DIV": "42 29 activation:b",
    "SQUEEZE": "43 30 axes:L",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "44 71 activation:b cell_clip:f projection_clip:f time_major:b",
    "STRIDED_SLICE": "45 32 begin:i end:i ellipsis:i new:i shrink:i",
    "EXP": "47",
    "SPLIT": "49 35 parts:i",
    "PRELU": "54",
    "MAXIMUM": "55",
    "ARG_MAX": "56 40 type:b",
    "MINIMUM": "57",
    "NEG": "59",
    "PADV2": "60",
    "SLICE": "65",
    "TRANSPOSE_CONV": f"67 49 {SLIDING} activation:b bias_type:b",
    "TILE": "69",
    "EXPAND_DIMS": "70",
    "SUM": "74 27 keep:b",
    "RSQRT": "76",
    "SHAPE": "77 55 type:b",
    "ARG_MIN": "79 57 type:b",
    "REDUCE_MAX": "82 27 keep:b",
    "PACK": "83 59 parts:i axis:i",
    "UNPACK": "88 64 parts:i axis:i",
    "REDUCE_MIN": "89 27 keep:b",
    "SQUARE": "92",
    "FILL": "94",
    "RESIZE_NEAREST_NEIGHBOR": "97 74 corners:b half:b",
    "LEAKY_RELU": "98 75 alpha:f",
    "SQUARED_DIFFERENCE": "99",
    "MIRROR_PAD": "100 77 mode:b",
    "ABS": "101",
    "SPLIT_V": "102 79 parts:i",
    "REVERSE_V2": "105",
    "ELU": "111",
    "QUANTIZE": "114",
    "HARD_SWISH": "117",
    "BATCH_MATMUL": "126 101 adjoint_x:b adjoint_y:b",
    "CALL_ONCE": "129 103 subgraph:i",
    "BROADCAST_TO": "130",
    "VAR_HANDLE": "142 111 container:S name:S",
    "READ_VARIABLE": "143",
    "ASSIGN_VARIABLE": "144",
    "GELU": "150 116 approximate:b",
    "RELU_0_TO_1": "152",
}
VERSIONS = {"BROADCAST_TO": 2}


@dataclass(eq=False)
class Tensor:
    type: str
    shape: tuple
    scale: object = None  # a number, or one for each channel along `axis`
    zero: int = 0
    data: np.ndarray = None
    axis: int = 0
    name: str = None
    is_variable: bool = False
    has_batch: bool = False


def constant(data, type="int32", scale=None, zero=0, axis=0):
    data = np.asarray(data).astype(type)
    return Tensor(type, data.shape, scale, zero, data, axis)


@dataclass
class Graph:
    """Its inputs are the tensors that nothing else gives, and its outputs those that none reads."""

    ops: list = field(default_factory=list)

    def add(self, op, inputs, outputs, intermediates=(), **options):
        several = outputs if isinstance(outputs, list) else [outputs]
        self.ops.append((op, inputs, several, intermediates, options))
        return outputs

    @property
    def tensors(self):
        found = (it for op in self.ops for part in op[1:4] for it in part if it is not None)
        tensors = list(dict.fromkeys(found))
        for number, it in enumerate(tensors):
            it.name = f"t{number}" if it.name is None else it.name
        return tensors

    def unless_in(self, *parts):
        others = {it for op in self.ops for part in parts for it in op[part]}
        return [it for it in self.tensors if it not in others and it.data is None]

    @property
    def inputs(self):
        return [it for it in self.unless_in(2, 3) if not it.is_variable]

    @property
    def outputs(self):
        return self.unless_in(1, 3)


class Writer:
    def __init__(self):
        self.builder, self.buffers, self.codes = flatbuffers.Builder(), [None], []

    def table(self, *fields):
        """Each field is None, an offset, or a letter of struct's and a number."""
        builder = self.builder
        builder.StartObject(len(fields))
        for slot, it in enumerate(fields):
            if isinstance(it, tuple):
                flags = {"b": "Int8", "i": "Int32", "f": "Float32"}[it[0]]
                getattr(builder, f"Prepend{flags}Slot")(slot, it[1], None)
            elif it is not None:
                builder.PrependUOffsetTRelativeSlot(slot, it, 0)
        return builder.EndObject()

    def numbers(self, values, type="int32"):
        return self.builder.CreateNumpyVector(np.array(values, type).ravel())

    def tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for it in reversed(offsets):
            self.builder.PrependUOffsetTRelative(it)
        return self.builder.EndVector()

    def buffer(self, data):
        if data is None:
            return self.table()
        self.builder.Prep(16, data.nbytes)
        return self.table(self.builder.CreateByteVector(data.tobytes()))

    def tensor(self, it):
        self.buffers += [it.data] * (it.data is not None)
        quantization = None
        if it.scale is not None:
            zeros = self.numbers(np.full(np.size(it.scale), it.zero), "int64")
            scales = self.numbers(it.scale, "float32")
            quantization = self.table(None, None, scales, zeros, None, None, ("i", it.axis))
        return self.table(
            self.numbers(it.shape),
            ("b", TYPES[it.type]),
            ("i", 0 if it.data is None else len(self.buffers) - 1),
            self.builder.CreateString(it.name),
            quantization,
            ("b", it.is_variable),
            None,
            self.numbers([-1, *it.shape[1:]]) if it.has_batch else None,
        )

    def options(self, layout, given):
        fields = dict(it.split(":") for it in layout)
        assert set(given) <= set(fields), given
        makers = {"L": self.numbers, "S": self.builder.CreateString}

        def value(name, letter):
            return makers[letter](given[name]) if letter in makers else (letter, given[name])

        return self.table(*(value(*it) if it[0] in given else None for it in fields.items()))

    def operator(self, numbers, op, inputs, outputs, intermediates, given):
        _, *rest = OPS[op].split()
        self.codes += [op] * (op not in self.codes)
        lists = [self.numbers([numbers.get(it, -1) for it in own]) for own in (inputs, outputs)]
        options = [("b", int(rest[0])), self.options(rest[1:], given)] if rest else [None] * 2
        inner = self.numbers([numbers[it] for it in intermediates])
        return self.table(("i", self.codes.index(op)), *lists, *options, None, None, None, inner)

    def graph(self, graph):
        numbers = {it: number for number, it in enumerate(graph.tensors)}
        return self.table(
            self.tables([self.tensor(it) for it in numbers]),
            *(self.numbers([numbers[it] for it in own]) for own in (graph.inputs, graph.outputs)),
            self.tables([self.operator(numbers, *it) for it in graph.ops]),
        )

    def code(self, op):
        number = int(OPS[op].split()[0])
        return self.table(("b", min(number, 127)), None, ("i", VERSIONS.get(op, 1)), ("i", number))


def save(path, *graphs):
    """The first graph is the model's own."""
    writer = Writer()
    subgraphs = writer.tables([writer.graph(it) for it in graphs])
    codes = writer.tables([writer.code(it) for it in writer.codes])
    buffers = writer.tables([writer.buffer(it) for it in writer.buffers])
    writer.builder.Finish(writer.table(("i", 3), codes, subgraphs, None, buffers), b"TFL3")
    path.write_bytes(writer.builder.Output())
    return path


def single(op, inputs, outputs, intermediates=(), **options):
    graph = Graph()
    graph.add(op, inputs, outputs, intermediates, **options)
    return graph
