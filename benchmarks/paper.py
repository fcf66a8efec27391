"""Trains and scores the paper's tasks, side by side on one core each, and prints the table.

A finished run is not repeated.

Usage: paper.py PROGRAMS_FOLDER RUNS_FOLDER [TASK[:SEED]...]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lab import is_scored, train_and_score
from policies import score


@dataclass(frozen=True)
class Row:
    minutes: float
    seeds: tuple[int, ...]
    obs: str = "pixels"


THREE = (101, 102, 103)
ROWS = {
    "hopper": Row(3.4, THREE),
    "walker": Row(3, THREE),
    "ant": Row(9, THREE),
    "humanoid": Row(22, (102,)),
    "g1-hurdles": Row(6, (101,)),
    "go2-walk": Row(3, THREE, "state"),
    "go2-terrain": Row(11, (102,)),
    "franka-lift": Row(4, THREE),
    "allegro-cube": Row(10, (101,)),
    "shadow-cube": Row(4, (101,)),
    "aloha-insert": Row(12, (101,)),
}


def measure(programs: str, runs: Path, task: str, seed: int) -> str:
    row, folder = ROWS[task], runs / f"{task}_{seed}"
    if not is_scored(folder):
        train_and_score(programs, f"--task {task} --obs {row.obs} --threads 1 --minutes {row.minutes}", seed, folder)
    blank = score(programs, folder, task, "--blank-images") if row.obs == "pixels" else ""
    return f"| `{task}` | {seed} | {row.minutes} | {score(programs, folder, task)} | {blank} |"


def main(programs: str, runs_folder: str, *chosen: str) -> None:
    jobs = []
    for choice in chosen or ROWS:
        task, _, only_seed = choice.partition(":")
        if task not in ROWS:
            sys.exit(f"there is no row `{task}`; use one of: {', '.join(ROWS)}")
        jobs += [(task, seed) for seed in ([int(only_seed)] if only_seed else ROWS[task].seeds)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        rows = list(pool.map(lambda job: measure(programs, Path(runs_folder), *job), jobs))
    print("| Task | Seed | Minutes | Return, success and measures | With blank images |", "|---" * 5 + "|", sep="\n")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
