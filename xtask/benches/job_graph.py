#!/usr/bin/env python3
"""Simulates a release of the shipped legs on GitHub's 20 runners. Run it in the repository's root.

job_graph.py target/debug/sd-xtask

Compile times are the measured ones in `object_seconds.json`. The tool itself chooses the shards.
The mirror's graph gets the same costs as ours, except that it gates nothing and has no profiles.
"""

import argparse
import heapq
import json
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

RUNNERS, CORES = 20, 4
# A runner's core is taken to be as fast as the measured one, and half as fast under Windows.
WINDOWS_FACTOR = 2

# Measured, in seconds of one core. README.md has the methods.
BUILD_TOOL = 300
PACK_OWN_CODE = 14
STAGE_PER_GB, PACK_PER_GB, GATE_PER_GB = 1.2, 10.9, 2.8
# The share of the cores that making several assets keeps busy.
BUSY = 0.74
# Measured by wheels.py, with an assumed speed of the network.
FETCH_ROCM, FETCH_DEVICE_WHEELS = 46, 23
# Measured with GitHub's own download code, which uses one core.
DOWNLOAD_ARTIFACT_PER_GB = 13.3

# Assumed, in seconds.
START_JOB, EQUIP_CONTAINER, PREPARE_SOURCE, TRY_OUT = 45, 30, 60, 15
INSTALL_SDK = {"rocm": FETCH_ROCM + 90, "cuda": 60, "vulkan": 45}
RESTORE_CACHE, CONFIGURE, LINK, SAVE_CACHE, SIGN, GO_PUBLIC = 10, 10, 10, 10, 60, 20
# For one connection. Four uploads to a release run at once.
UPLOAD_PER_GB, UPLOADS_AT_ONCE = 20, 4


@dataclass(frozen=True)
class Asset:
    packed_gb: float
    unpacked_gb: float


# Estimates: a whole bundle, and a profile.
SIZES = {"rocm": (Asset(1.8, 4.0), Asset(0.6, 1.5)), "cuda": (Asset(0.4, 0.6), Asset(0.25, 0.4))}
OTHER_SIZES = (Asset(0.04, 0.15),) * 2


@dataclass(frozen=True)
class Leg:
    id: str
    backend: str
    is_windows: bool
    container: str
    has_probe: bool
    # The whole bundle, and then its profiles.
    assets: list[Asset]
    # Each object that the night must compile, the longest first.
    objects: list[float]

    @property
    def slowness(self) -> int:
        return WINDOWS_FACTOR if self.is_windows else 1


@dataclass(eq=False)
class Job:
    seconds: float
    needs: list["Job"] = field(default_factory=list)


def list_schedule(seconds: list[float], workers: int) -> float:
    """When the last task ends, if each starts in turn on the first free worker."""
    ends = [0.0] * workers
    for task in seconds:
        heapq.heapreplace(ends, ends[0] + task)
    return max(ends)


def simulate(jobs: list[Job]) -> float:
    """Jobs get a runner in the order in which they become ready."""
    ends: dict[Job, float] = {}
    runners = [0.0] * RUNNERS
    while len(ends) < len(jobs):
        known = [job for job in jobs if job not in ends and all(need in ends for need in job.needs)]
        ready = {job: max((ends[need] for need in job.needs), default=0.0) for job in known}
        job = min(known, key=lambda job: ready[job])
        ends[job] = max(ready[job], runners[0]) + job.seconds
        heapq.heapreplace(runners, ends[job])
    return max(ends.values())


def ask(xtask: Path, *arguments: str | Path) -> Any:
    return json.loads(subprocess.check_output([xtask, "--quiet", *arguments]))


def shipped_legs(xtask: Path, is_warm: bool) -> list[Leg]:
    """A warm night is one on which no kernel changed, but all the project's own C++ did."""
    measured = json.loads(Path(__file__).with_name("object_seconds.json").read_text())
    rows = ask(xtask, "matrix")["include"]
    released = {row["id"] for row in rows}
    probed = {row["id"] for row in rows if row["job"] == "probe"}
    legs = []
    for leg in ask(xtask, "plan", "--json")["legs"]:
        per_target = measured[f"{leg['backend']}_kernels_per_target"] if leg["gfx"] else []
        kernels = [seconds * len(leg["gfx"]) for seconds in per_target]
        objects = measured["project"] + ([] if is_warm else measured["ggml"] + kernels)
        factor = WINDOWS_FACTOR if leg["os"] == "windows" else 1
        objects = sorted((seconds * factor for seconds in objects), reverse=True)
        whole, profile = SIZES.get(leg["backend"], OTHER_SIZES)
        assets = [whole] + [profile] * len(leg["profiles"])
        is_windows, container = leg["os"] == "windows", leg["container"] or ""
        legs.append(Leg(leg["id"], leg["backend"], is_windows, container, leg["id"] in probed, assets, objects))
    return [leg for leg in legs if leg.id in released]


def shard_counts(xtask: Path, legs: list[Leg]) -> dict[str, int]:
    """In the order in which the tool starts the legs."""
    with tempfile.TemporaryDirectory() as work:
        timings = Path(work, "cache", "ccache")
        timings.mkdir(parents=True)
        for leg in legs:
            objects = {str(index): {"seconds": time} for index, time in enumerate(leg.objects)}
            record = {"jobs": CORES, "objects": objects}
            (timings / f"{leg.id}.json").write_text(json.dumps(record))
        rows = ask(xtask, "matrix", "--source", "xtask/tests/fixture", "--work-dir", work)["include"]
    shards = [row["id"] for row in rows if row["job"] == "compile"]
    return {row["id"]: shards.count(row["id"]) for row in rows}


def set_up(leg: Leg) -> float:
    """From a job's start until it can compile."""
    container = EQUIP_CONTAINER if leg.container else 0
    return START_JOB + container + INSTALL_SDK.get(leg.backend, 0) + RESTORE_CACHE + CONFIGURE


def finish(leg: Leg, gate_per_gb: float) -> float:
    """From the last object until the assets are an artifact."""
    per_gb = STAGE_PER_GB + PACK_PER_GB + gate_per_gb
    work = sum(PACK_OWN_CODE + per_gb * asset.unpacked_gb for asset in leg.assets) * leg.slowness
    upload = UPLOAD_PER_GB * sum(asset.packed_gb for asset in leg.assets)
    return LINK + (SIGN if leg.is_windows else 0) + work / (CORES * BUSY) + upload + SAVE_CACHE


def release_assets(assets: list[Asset], gate_per_gb: float) -> float:
    """Downloading artifacts, and then gating and uploading each asset."""
    download = DOWNLOAD_ARTIFACT_PER_GB * sum(asset.packed_gb for asset in assets)
    each = [gate_per_gb * asset.unpacked_gb + UPLOAD_PER_GB * asset.packed_gb for asset in assets]
    return START_JOB + download + list_schedule(sorted(each, reverse=True), UPLOADS_AT_ONCE)


def without_profiles(legs: list[Leg]) -> list[Leg]:
    return [replace(leg, assets=leg.assets[:1]) for leg in legs]


def mirror(legs: list[Leg]) -> list[Job]:
    """One job for each leg, and one that publishes."""
    legs = without_profiles(legs)
    prepare = Job(START_JOB + PREPARE_SOURCE)
    builds = []
    for leg in legs:
        wheels = FETCH_DEVICE_WHEELS if leg.backend == "rocm" else 0
        compiling = list_schedule(leg.objects, CORES)
        builds.append(Job(set_up(leg) + wheels + compiling + finish(leg, 0), [prepare]))
    publish = release_assets([leg.assets[0] for leg in legs], 0) + GO_PUBLIC
    return [prepare, *builds, Job(publish, builds)]


def building_jobs(leg: Leg, shards: int, tool: float, needs: list[Job]) -> list[Job]:
    """The last job leaves the assets. `tool` is what the first job spends on compiling the tool."""
    if shards == 0:
        compiling = list_schedule(leg.objects, CORES)
        return [Job(tool + set_up(leg) + compiling + finish(leg, GATE_PER_GB), needs)]
    first = Job(tool + set_up(leg), needs)
    shares: list[list[float]] = [[] for _ in range(shards)]
    for seconds in leg.objects:
        min(shares, key=sum).append(seconds)
    jobs = [Job(set_up(leg) + list_schedule(share, CORES), [first]) for share in shares]
    # With nothing left to compile, this job waits for the device wheels.
    wheels = FETCH_DEVICE_WHEELS if leg.backend == "rocm" else 0
    return [first, *jobs, Job(set_up(leg) + wheels + finish(leg, GATE_PER_GB), jobs)]


def ours(legs: list[Leg], shards: dict[str, int], tool: float) -> list[Job]:
    prepare = Job(START_JOB + tool + PREPARE_SOURCE)
    # `preflight` may write, so it takes no tool from the cache. A released tool would save that time.
    preflight = Job(START_JOB + BUILD_TOOL / (CORES * BUSY) + TRY_OUT, [prepare])
    signer = Job(START_JOB + tool * WINDOWS_FACTOR + TRY_OUT, [prepare])
    jobs, uploads = [], []
    for leg in sorted(legs, key=lambda leg: list(shards).index(leg.id)):
        # `prepare` and `signer` have left the tool in the cache for their own systems.
        has_tool = leg.is_windows or (leg.id.startswith("linux-x64") and not leg.container)
        jobs += building_jobs(leg, shards[leg.id], 0 if has_tool else tool, [preflight, signer])
        jobs[-1].seconds += TRY_OUT if leg.is_windows else 0
        if leg.has_probe:
            jobs.append(Job(START_JOB + tool * leg.slowness + TRY_OUT, [jobs[-1]]))
        uploads.append(Job(release_assets(leg.assets, GATE_PER_GB), [jobs[-1]]))
    return [prepare, preflight, signer, *jobs, *uploads, Job(START_JOB + GO_PUBLIC, uploads)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    xtask = parser.parse_args().xtask
    for night, tool in [("cold", BUILD_TOOL / (CORES * BUSY)), ("warm", 0)]:
        legs = shipped_legs(xtask, is_warm=night == "warm")
        measured = shard_counts(xtask, legs)
        print(f"{night}: shards", {name: count for name, count in measured.items() if count})
        for name, jobs in [
            ("the mirror's graph", mirror(legs)),
            ("ours, no profiles", ours(without_profiles(legs), measured, tool)),
            ("ours", ours(legs, measured, tool)),
        ]:
            wait, work = simulate(jobs) / 60, sum(job.seconds for job in jobs) / 60
            ratio = wait / (work / RUNNERS)
            print(f"  {name:20}{wait:6.1f} min {work:6.0f} runner-min {ratio:6.2f} times work / 20")


if __name__ == "__main__":
    main()
