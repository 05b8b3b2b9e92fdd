"""How large an input may be, however it is written."""

MAX_DIMENSIONS = 32
MAX_ELEMENTS = 1 << 31
