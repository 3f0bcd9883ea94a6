"""Uses a library product as a binding does: by its path, from another program and folder.

    binding.py LIBRARY [DEVICE...]

Upscales a picture with a generated model on the CPU and on each DEVICE, such as CUDA0, and
compares the results. The declarations are those of stable-diffusion.h of August 2026.
"""

import ctypes
import json
import os
import random
import struct
import sys
import tempfile
from pathlib import Path

SIDE, SCALE = 32, 4
LARGEST_MEAN_DIFFERENCE = 2.0


class Image(ctypes.Structure):
    _fields_ = [
        ("width", ctypes.c_uint32),
        ("height", ctypes.c_uint32),
        ("channels", ctypes.c_uint32),
        ("data", ctypes.c_void_p),
    ]


def model() -> bytes:
    """A small ESRGAN with seeded random weights, as a safetensors file."""
    layers = [("conv_first", 3, 64)]
    for block in (1, 2, 3):
        for index, outputs in enumerate([32, 32, 32, 32, 64]):
            layers.append((f"body.0.rdb{block}.conv{index + 1}", 64 + 32 * index, outputs))
    layers += [(f"conv_{name}", 64, 64) for name in ("body", "up1", "up2", "hr")]
    layers.append(("conv_last", 64, 3))
    noise, header, data = random.Random(1), {}, b""
    for name, inputs, outputs in layers:
        gain, bias = (0.5, 0.5) if name == "conv_last" else (1.0, 0.0)
        weights = [noise.gauss(0, gain / (9 * inputs) ** 0.5) for _ in range(9 * inputs * outputs)]
        tensors = [("weight", [outputs, inputs, 3, 3], weights), ("bias", [outputs], [bias] * outputs)]
        for part, shape, values in tensors:
            span = [len(data), len(data) + 2 * len(values)]
            header[f"{name}.{part}"] = {"dtype": "F16", "shape": shape, "data_offsets": span}
            data += struct.pack(f"<{len(values)}e", *values)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def upscale(library: ctypes.CDLL, device: str) -> bytes:
    library.new_upscaler_ctx.restype = ctypes.c_void_p
    library.upscale.restype = ctypes.c_bool
    context = library.new_upscaler_ctx(b"model.safetensors", False, 2, 128, device.encode(), b"")
    if not context:
        sys.exit(f"the library cannot compute on {device}")
    pixels = ctypes.create_string_buffer(bytes(at * 7 % 256 for at in range(SIDE * SIDE * 3)))
    picture = Image(SIDE, SIDE, 3, ctypes.addressof(pixels))
    results, count = ctypes.POINTER(Image)(), ctypes.c_int()
    outputs = ctypes.byref(results), ctypes.byref(count)
    if not library.upscale(ctypes.c_void_p(context), picture, SCALE, *outputs):
        sys.exit(f"upscaling on {device} failed")
    result = results[0]
    return ctypes.string_at(result.data, result.width * result.height * result.channels)


def main() -> None:
    library = ctypes.CDLL(str(Path(sys.argv[1]).resolve()))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("model.safetensors").write_bytes(model())
        reference = upscale(library, "CPU")
        print(f"CPU: {len(reference)} samples, {len(set(reference))} distinct values")
        for device in sys.argv[2:]:
            distances = [abs(a - b) for a, b in zip(reference, upscale(library, device))]
            mean = sum(distances) / len(distances)
            print(f"{device}: differs by {mean:.2f} of 255 on average, and {max(distances)} at most")
            if mean > LARGEST_MEAN_DIFFERENCE:
                sys.exit(f"{device} computes wrongly")


if __name__ == "__main__":
    main()
