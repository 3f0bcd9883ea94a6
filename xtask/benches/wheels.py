#!/usr/bin/env python3
"""Times `sd-xtask toolchain` for the shipped Linux ROCm leg. Run it in the repository's root.

wheels.py target/debug/sd-xtask /usr/lib/x86_64-linux-gnu/libLLVM-14.so.1

The 24 packages come from a loopback index that limits each connection, as a distant server does.
They are made from copies of the given file, so that unpacking them is real work.
"""

import argparse
import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from job_graph import ask

LEG, VERSION = "linux-x64-rocm", "7.14.0"
MB = 1_000_000
# Sizes and speed are a sixteenth of the real ones. The shared wheels' sizes are reported by users,
# and 160 MB for a device wheel and 40 MB/s for a connection are assumed.
SHARED_MB = {"core": 26, "libraries": 35, "devel": 111}
DEVICE_MB, BYTES_PER_SECOND = 10, 2.5 * MB


def wheel(sample: bytes, name: str, megabytes: int) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
        while data.tell() < megabytes * MB:
            files.writestr(f"{name}-{data.tell()}", sample)
    return data.getvalue()


def sdist() -> bytes:
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as files:
        files.addfile(tarfile.TarInfo(f"rocm-{VERSION}/src/rocm_sdk/__main__.py"))
    return data.getvalue()


def site(sample: bytes, targets: list[str]) -> dict[str, bytes]:
    packages = {"rocm": sdist()}
    for name, megabytes in SHARED_MB.items():
        packages[f"rocm-sdk-{name}"] = wheel(sample, f"_rocm_sdk_{name}/lib/file", megabytes)
    for gfx in targets:
        packages[f"rocm-sdk-device-{gfx}"] = wheel(sample, f"_rocm_sdk_libraries/{gfx}/file", DEVICE_MB)
    pages = {}
    for package, content in packages.items():
        ending = ".tar.gz" if package == "rocm" else "-py3-none-any.whl"
        file = f"/{package.replace('-', '_')}-{VERSION}{ending}"
        pages[file] = content
        pages[f"/{package}/"] = f'<a href="{file}#sha256={hashlib.sha256(content).hexdigest()}">'.encode()
    return pages


def serve(pages: dict[str, bytes]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            content = pages[self.path]
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            for start in range(0, len(content), MB):
                piece = content[start : start + MB]
                time.sleep(len(piece) / BYTES_PER_SECOND)
                self.wfile.write(piece)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    parser.add_argument("sample", type=Path, help="a large library")
    options = parser.parse_args()
    xtask = options.xtask.resolve()
    targets = ask(xtask, "plan", LEG, "--json")["legs"][0]["gfx"]
    pages = site(options.sample.read_bytes()[: 2 * MB], targets)
    index = f'index = "http://127.0.0.1:{serve(pages).server_port}", '
    configuration = Path("targets.toml").read_text().replace("\nrocm = { ", "\nrocm = { " + index)
    assert index in configuration, "targets.toml has no toolchain `rocm`"
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree("cmake-presets", Path(scratch, "cmake-presets"))
        Path(scratch, "targets.toml").write_text(configuration)
        print(f"{sum(map(len, pages.values())) / MB:.0f} MB in all")
        for title, more in [("the SDK and one target", ["--gfx", targets[0]]), ("the other targets", [])]:
            start = time.perf_counter()
            subprocess.run([xtask, "--quiet", "toolchain", LEG, *more], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            print(f"{title:24}{time.perf_counter() - start:6.1f} s", flush=True)


if __name__ == "__main__":
    main()
