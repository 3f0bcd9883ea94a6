#!/usr/bin/env python3
"""Measures `sd-xtask build-leg`, on a machine that is doing nothing else.

builds.py warm target/debug/sd-xtask --source snapshot
builds.py shards target/debug/sd-xtask linux-x64-rocm --source snapshot --gfx gfx1100
builds.py profiles target/debug/sd-xtask linux-x64-cuda13 --source snapshot --gfx sm_80,sm_90

Further arguments go to `build-leg`. All three need ccache.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from job_graph import list_schedule

SHARDS = 8


@dataclass(frozen=True)
class Build:
    seconds: float
    cpu_seconds: float
    sha256: str | None


@dataclass(frozen=True)
class Bench:
    xtask: Path
    arguments: list[str]
    scratch: Path

    def build(self, name: str, *more: str | Path, cached: bool = False, folder: str = "") -> Build:
        """Downloads, unpacked sources and timings are shared, so the network is not measured."""
        work, cache = self.scratch / (folder or name), self.scratch / "cache"
        for compiler_cache in [] if cached else cache.glob("ccache/*/"):
            shutil.rmtree(compiler_cache)
        places: list[str | Path] = ["--work-dir", work, "--cache-dir", cache, "--out", work / "dist"]
        command = [self.xtask, "build-leg", *self.arguments, *places, *more]
        with (self.scratch / f"{name}.log").open("w") as log:
            start, cpu_start = time.perf_counter(), cpu_of_children()
            output = subprocess.check_output(command, text=True, stderr=log)
            seconds, cpu = time.perf_counter() - start, cpu_of_children() - cpu_start
        assets = sorted(path for path in work.glob("dist/*") if path.suffix != ".json")
        sha256 = hashlib.sha256(assets[0].read_bytes()).hexdigest() if assets else None
        hits = re.findall(r"\d+ of \d+ hits", output)
        times = f"{seconds:8.1f} s{cpu:8.1f} s of CPU"
        print(f"{name:12}{times}  {''.join(hits):18}{sha256 or ''}", flush=True)
        return Build(seconds, cpu, sha256)

    def fetch(self) -> None:
        """The smallest possible share brings the source and the tools."""
        self.build("fetching", "--shard", "256/256", "--objects", self.scratch / "unused")

    def compare_with_bound(self, folder: str) -> None:
        """No order ends sooner than the longest object, or than all the work spread evenly."""
        timings = json.loads(next(self.scratch.glob("cache/ccache/*.json")).read_text())
        jobs: int = timings["jobs"]
        seconds: dict[str, float] = {key: row["seconds"] for key, row in timings["objects"].items()}
        build = next(self.scratch.glob(f"{folder}/legs/*/build"))
        entries = [line.split("\t") for line in (build / ".ninja_log").read_text().splitlines()[1:]]
        took = max(int(end) for _, end, _, output, _ in entries if output in seconds) / 1000
        work, longest = sum(seconds.values()), max(seconds.values())
        bound = max(work / jobs, longest)
        statements = re.findall(r"^build (\S+):", (build / "build.ninja").read_text(), re.MULTILINE)
        unsorted = list_schedule([seconds[name] for name in statements if name in seconds], jobs)
        print(f"{work:.0f} s of work for {jobs} jobs; the longest object takes {longest:.0f} s")
        print(f"compiling took {took:.1f} s, {took / bound:.3f} times the bound of {bound:.1f} s")
        print(f"replayed in CMake's order: {unsorted:.1f} s, {unsorted / bound:.3f} times", flush=True)


def cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def warm(bench: Bench) -> None:
    bench.fetch()
    first = bench.build("cold")
    second = bench.build("cold-again")
    warmed = bench.build("warm", "--tag", "a-new-tag", cached=True)
    print(f"warm: {warmed.seconds / min(first.seconds, second.seconds):.1%} of the faster cold one")
    print(f"in CPU time: {warmed.cpu_seconds / min(first.cpu_seconds, second.cpu_seconds):.1%}")
    print(f"the two cold zips are {'equal' if first.sha256 == second.sha256 else 'DIFFERENT'}")


def shards(bench: Bench, count: int) -> None:
    """The unsharded build is the previous night. Its objects stand in for shards that do not run."""
    bench.fetch()
    objects = bench.scratch / "objects"
    whole = bench.build("unsharded", *([] if count == SHARDS else ["--objects", str(objects)]))
    bench.compare_with_bound("unsharded")
    slowest = 0.0
    for index in range(1, count + 1):
        # As with artifacts, a shard sees nothing of the others.
        own = bench.scratch / f"objects-{index}"
        shard = bench.build(f"shard-{index}", "--shard", f"{index}/{SHARDS}", "--objects", own)
        shutil.copytree(own, objects, dirs_exist_ok=True)
        slowest = max(slowest, shard.seconds)
    finish = bench.build("finish", "--objects", objects)
    print(f"slowest shard plus finish: {whole.seconds / (slowest + finish.seconds):.2f} times sooner")
    print(f"the zips are {'equal' if whole.sha256 == finish.sha256 else 'DIFFERENT'}")


def profiles(bench: Bench) -> None:
    """What the profiles add is the difference between two reruns, which compile nothing."""
    alone = bench.scratch / "without-profiles"
    shutil.copytree("cmake-presets", alone / "cmake-presets")
    lines = Path("targets.toml").read_text().splitlines(keepends=True)
    kept = [line for line in lines if not line.startswith("profiles")]
    (alone / "targets.toml").write_text("".join(kept))
    whole = bench.build("whole", "--config", alone)
    bench.compare_with_bound("whole")
    without = bench.build("rerun", "--config", alone, cached=True, folder="whole")
    with_them = bench.build("profiles", cached=True, folder="whole")
    for asset in sorted(bench.scratch.glob("whole/dist/*")):
        if asset.suffix != ".json":
            print(f"{asset.stat().st_size:12,} bytes  {asset.name}")
    ratio = 1 + (with_them.seconds - without.seconds) / whole.seconds
    print(f"with its profiles, the leg costs {ratio:.3f} times the whole bundle alone")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["warm", "shards", "profiles"])
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the builds and logs")
    parser.add_argument("--run-shards", type=int, default=SHARDS, help="run only the first few")
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        bench = Bench(options.xtask.resolve(), arguments, scratch)
        try:
            if options.benchmark == "shards":
                shards(bench, options.run_shards)
            else:
                (warm if options.benchmark == "warm" else profiles)(bench)
        except subprocess.CalledProcessError:
            log = max(scratch.glob("*.log"), key=lambda path: path.stat().st_mtime)
            raise SystemExit(log.read_text()) from None


if __name__ == "__main__":
    main()
