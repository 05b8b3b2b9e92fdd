"""ONNX's element types, by their numbers in `TensorProto.DataType`."""

from abreast.worker.tensors import TEXT

DTYPES = {
    1: "f32",
    2: "ui8",
    3: "i8",
    4: "ui16",
    5: "i16",
    6: "i32",
    7: "i64",
    8: TEXT,
    9: "i1",
    10: "f16",
    11: "f64",
    12: "ui32",
    13: "ui64",
    14: "c64",
    15: "c128",
    16: "bf16",
    17: "f8E4M3FN",
    18: "f8E4M3FNUZ",
    19: "f8E5M2",
    20: "f8E5M2FNUZ",
    21: "ui4",
    22: "i4",
    24: "f8E8M0FNU",
    25: "ui2",
    26: "i2",
}
NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
