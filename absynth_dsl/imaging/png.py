"""PNG files through ISA-L's deflate. With OpenCV's or Pillow's writer, they were a third of a run's time."""

import struct

import numpy as np
from isal import isal_zlib

from absynth_dsl.core import Array

UP = 2  # the filter that stores each byte less the one above it
STORED = 64  # bytes


def encode(pixels: Array) -> bytes:
    """Grey or RGB, of 8 or 16 bits."""
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, 2 * (pixels.ndim == 3))
    pieces = [b"\x89PNG\r\n\x1a\n"]
    for kind, data in (b"IHDR", header), (b"IDAT", _compressed(filtered.ravel().data)), (b"IEND", b""):
        pieces += [len(data).to_bytes(4), kind, data, isal_zlib.crc32(data, isal_zlib.crc32(kind)).to_bytes(4)]
    return b"".join(pieces)


def _compressed(data: memoryview) -> bytes:
    """A zlib stream whose start is stored as it is, and serves the rest as its history. With no history, ISA-L hashes
    the address of its own state, so that the same pixels now and then give other bytes."""
    start, rest = data[:STORED], data[STORED:]
    compressor = isal_zlib.compressobj(1, wbits=-15, zdict=start)
    headers = b"\x78\x01\x00" + struct.pack("<Hh", len(start), ~len(start))
    return b"".join(
        [headers, start, compressor.compress(rest), compressor.flush(), isal_zlib.adler32(data).to_bytes(4)]
    )
