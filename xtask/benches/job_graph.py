#!/usr/bin/env python3
"""Simulates a release of the shipped legs on GitHub's 20 runners. Run it in the repository's root.

job_graph.py target/debug/sd-xtask

Compile times are the measured ones in `object_seconds.json`. The tool itself chooses the shards.
The constants below are assumptions, unless they say otherwise.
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
# All in seconds.
START_JOB, BUILD_TOOL, PREPARE_SOURCE = 45, 150, 60
INSTALL_SDK = {"rocm": 180, "cuda": 60, "vulkan": 45}
# Configuring, linking, staging, packing, gating and uploading the whole bundle, and each profile.
FINISH = {"rocm": 150, "cuda": 60}
FINISH_OTHER, FINISH_PROFILE = 30, 30
# Configuring, and asking the compiler cache what it lacks.
FAN_OUT = 30
# Downloading, gating and uploading, for the whole bundles and for all the profiles.
PUBLISH, PUBLISH_PROFILES = 240, 240


@dataclass(frozen=True)
class Leg:
    id: str
    backend: str
    system: tuple[str, str]
    profiles: int
    # Each object that the night must compile, the longest first.
    objects: list[float]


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
    released = {row["id"] for row in ask(xtask, "matrix")["include"]}
    legs = []
    for leg in ask(xtask, "plan", "--json")["legs"]:
        per_target = measured[f"{leg['backend']}_kernels_per_target"] if leg["gfx"] else []
        kernels = [seconds * len(leg["gfx"]) for seconds in per_target]
        objects = measured["project"] + ([] if is_warm else measured["ggml"] + kernels)
        factor = WINDOWS_FACTOR if leg["os"] == "windows" else 1
        objects = sorted((seconds * factor for seconds in objects), reverse=True)
        system = (leg["runner"], leg["container"] or "")
        legs.append(Leg(leg["id"], leg["backend"], system, len(leg["profiles"]), objects))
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


def leg_jobs(leg: Leg, shards: int, start: float, profiles: int, needs: list[Job]) -> list[Job]:
    """The shards, and then the finishing job."""
    start += INSTALL_SDK.get(leg.backend, 0)
    finish = start + FINISH.get(leg.backend, FINISH_OTHER) + profiles * FINISH_PROFILE
    if shards == 0:
        return [Job(finish + list_schedule(leg.objects, CORES), needs)]
    shares: list[list[float]] = [[] for _ in range(shards)]
    for seconds in leg.objects:
        min(shares, key=sum).append(seconds)
    jobs = [Job(start + list_schedule(share, CORES), needs) for share in shares]
    return [*jobs, Job(finish, jobs)]


def one_job_per_leg(legs: list[Leg]) -> list[Job]:
    prepare = Job(START_JOB + PREPARE_SOURCE)
    builds = [job for leg in legs for job in leg_jobs(leg, 0, START_JOB, 0, [prepare])]
    return [prepare, *builds, Job(START_JOB + PUBLISH, builds)]


def today(legs: list[Leg], shards: dict[str, int], tool: float) -> list[Job]:
    prepare = Job(START_JOB + tool + PREPARE_SOURCE)
    systems = [leg.system for leg in legs for _ in range(shards[leg.id] + 1)]
    shared = {system for system in systems if systems.count(system) > 1}
    tools = [Job(START_JOB + tool, [prepare]) for _ in shared]
    jobs = []
    for leg in sorted(legs, key=lambda leg: list(shards).index(leg.id)):
        start = START_JOB + (0 if leg.system in shared else tool)
        needs = tools
        if shards[leg.id]:
            needs = [Job(start + INSTALL_SDK.get(leg.backend, 0) + FAN_OUT, tools)]
            jobs += needs
        jobs += leg_jobs(leg, shards[leg.id], start, leg.profiles, needs)
    publish = PUBLISH + (PUBLISH_PROFILES if any(leg.profiles for leg in legs) else 0)
    return [prepare, *tools, *jobs, Job(START_JOB + publish, jobs)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    xtask = parser.parse_args().xtask
    for night, tool in [("cold", BUILD_TOOL), ("warm", 0)]:
        legs = shipped_legs(xtask, is_warm=night == "warm")
        measured = shard_counts(xtask, legs)
        print(f"{night}: shards", {name: count for name, count in measured.items() if count})
        for name, jobs in [
            ("the mirror's graph", one_job_per_leg(legs)),
            ("ours, no profiles", today([replace(leg, profiles=0) for leg in legs], measured, tool)),
            ("ours", today(legs, measured, tool)),
        ]:
            wait, work = simulate(jobs) / 60, sum(job.seconds for job in jobs) / 60
            ratio = wait / (work / RUNNERS)
            print(f"  {name:20}{wait:6.1f} min {work:6.0f} runner-min {ratio:6.2f} times work / 20")


if __name__ == "__main__":
    main()
