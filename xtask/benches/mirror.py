#!/usr/bin/env python3
"""Builds one source with `build-leg` and with the mirror's flags, and compares size and speed.

mirror.py target/debug/sd-xtask cpu SOURCE_FOLDER WORK_FOLDER
mirror.py target/debug/sd-xtask vulkan SOURCE_FOLDER WORK_FOLDER --sdk /usr --side 1024

The mirror's way is plain CMake and Python's zipfile. The time is that of `sd-cli` upscaling a
picture, from each unpacked zip in turn. Needs x86-64 Linux, CMake and Ninja, and an idle machine.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from binding import model

EVERY_LEG = """CMAKE_BUILD_TYPE=Release SD_BUILD_EXAMPLES=ON SD_SERVER_BUILD_FRONTEND=OFF SD_WEBP=OFF
    SD_WEBM=OFF GGML_NATIVE=OFF SD_BUILD_SHARED_LIBS=ON GIT_EXE=OFF
    CMAKE_BUILD_WITH_INSTALL_RPATH=ON CMAKE_INSTALL_RPATH=$ORIGIN"""
PLUGINS = "SD_BUILD_SHARED_GGML_LIB=ON BUILD_SHARED_LIBS=ON GGML_BACKEND_DL=ON GGML_CPU_ALL_VARIANTS=ON"
FLAGS = {"cpu": PLUGINS, "vulkan": "SD_VULKAN=ON"}
DEVICES = {"cpu": "CPU", "vulkan": "Vulkan0"}


def build_ours(xtask: Path, backend: str, source: Path, sdk: Path | None, work: Path) -> None:
    command: list[str | Path] = [xtask, "build-leg", f"linux-x64-{backend}", "--source", source]
    command += ["--tag", "benchmark", "--work-dir", work / "ours", "--out", work / "ours/dist"]
    subprocess.run(command + (["--sdk", sdk] if sdk else []), check=True, stdout=sys.stderr)
    [asset] = work.glob("ours/dist/*.zip")
    shutil.copy(asset, work / "ours.zip")


def build_mirrors(backend: str, source: Path, sdk: Path | None, work: Path) -> None:
    build = work / "mirror"
    defines = [f"-D{flag}" for flag in f"{EVERY_LEG} {FLAGS[backend]}".split()]
    variables = {"VULKAN_SDK": str(sdk), "CMAKE_PREFIX_PATH": str(sdk)} if sdk else {}
    for arguments in (["-S", str(source), "-B", str(build), "-GNinja", *defines], ["--build", str(build)]):
        subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr, env=os.environ | variables)
    # Each library goes in once, under the shortest versioned name, which is the one that is loaded.
    files = [path for path in sorted(build.glob("bin/*")) if path.name.count(".") <= 2]
    with zipfile.ZipFile(work / "mirror.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in files:
            if not (path.is_symlink() and path.suffix == ".so"):
                archive.write(path, f"bundle/{path.name}")


def unpack(archive: Path) -> Path:
    folder = archive.with_suffix(".unpacked")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.unpack_archive(archive, folder)
    [program] = folder.glob("*/sd-cli")
    program.chmod(0o755)
    return program


def seconds_to_upscale(program: Path, device: str, work: Path) -> float:
    arguments = "-M upscale --upscale-model model.safetensors -i in.ppm -o out.png -v".split()
    start = time.perf_counter()
    log = subprocess.check_output([program, *arguments], cwd=work, stderr=subprocess.STDOUT)
    seconds = time.perf_counter() - start
    if f"Initializing backend: {device}".encode() not in log:
        sys.exit(f"{program} did not compute on {device}:\n{log.decode(errors='replace')}")
    return seconds


def compare(device: str, side: int, runs: int, work: Path) -> None:
    (work / "model.safetensors").write_bytes(model())
    pixels = bytes(at * 7 % 256 for at in range(side * side * 3))
    (work / "in.ppm").write_bytes(f"P6 {side} {side} 255\n".encode() + pixels)
    archives = [work / "mirror.zip", work / "ours.zip"]
    programs = [unpack(archive) for archive in archives]
    # The first round fills the file cache and the driver's shader cache, and does not count.
    rounds = [[seconds_to_upscale(program, device, work) for program in programs] for _ in range(runs + 1)]
    sizes = [archive.stat().st_size for archive in archives]
    times = [sorted(column) for column in zip(*rounds[1:])]
    medians = [statistics.median(column) for column in times]
    print(f"{device:8}{'zip bytes':>14}{'median s':>10}  range of {runs} runs")
    for archive, size, median, column in zip(archives, sizes, medians, times):
        print(f"{archive.stem:8}{size:14,}{median:10.2f}  {column[0]:.2f} to {column[-1]:.2f}")
    print(f"{'ratio':8}{sizes[1] / sizes[0]:14.3f}{medians[1] / medians[0]:10.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    parser.add_argument("backend", choices=FLAGS)
    parser.add_argument("source", type=Path, help="a stable-diffusion.cpp that can build plugins")
    parser.add_argument("work", type=Path, help="where both builds and their zips are left")
    parser.add_argument("--sdk", type=Path, help="the Vulkan SDK")
    parser.add_argument("--side", type=int, default=256, help="of the picture, in pixels")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--only", choices=["build", "compare"], help="to do these at different times")
    arguments = parser.parse_args()
    source, work = arguments.source.resolve(), arguments.work.resolve()
    sdk = arguments.sdk and arguments.sdk.resolve()
    if arguments.only != "compare":
        build_ours(arguments.xtask.resolve(), arguments.backend, source, sdk, work)
        build_mirrors(arguments.backend, source, sdk, work)
    if arguments.only != "build":
        compare(DEVICES[arguments.backend], arguments.side, arguments.runs, work)


if __name__ == "__main__":
    main()
