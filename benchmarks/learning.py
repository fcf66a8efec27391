"""Trains and scores each row of the learning results, and prints the table. A finished run is not repeated.

Usage: learning.py PROGRAMS_FOLDER RUNS_FOLDER [ROW[:SEED]...]
"""

import csv
import statistics
import sys
from pathlib import Path

from lab import is_scored, read_scores, train_and_score

# The settings were tuned on seeds below 100.
SEEDS = (101, 102, 103, 104, 105)
ROWS = {
    "hopper": "--task hopper",
    "hopper-pixels": "--task hopper --obs pixels",
    "walker": "--task walker",
    "reach": "--task so101-reach",
    "lift-plain": "--task so101-lift-plain",
    "lift": "--task so101-lift",
    "lift-front": "--task so101-lift --cameras front",
    "place": "--task so101-place",
    "stack": "--task so101-stack",
}


def read_curve(folder: Path) -> list[tuple[float, float, dict[str, str]]]:
    """Seconds and score, with the rest of the row. The score is the success rate where the task has one."""
    with (folder / "curve.csv").open(newline="") as table:
        points = [point for point in csv.DictReader(table) if point["mean_return"]]
    return [(float(point["seconds"]), float(point["success_rate"] or point["mean_return"]), point) for point in points]


def finished(runs: Path, name: str) -> list[Path]:
    folders = (runs / f"{name}_{seed}" for seed in SEEDS)
    return [folder for folder in folders if is_scored(folder)]


def describe(name: str, folders: list[Path]) -> str:
    results = [read_scores(folder) for folder in folders]
    measure, style = ("success_rate", ".0%") if "success_rate" in results[0]["eval"] else ("mean_return", ",.0f")
    scores = [result["eval"][measure] for result in results]
    on_simd = [result["eval_simd"]["mean_return"] / result["eval"]["mean_return"] - 1 for result in results]

    def middle(key: str) -> float:
        return float(statistics.median(result["train"][key] for result in results))

    physics, rendering = (middle(key) / middle("seconds") for key in ("physics_seconds", "render_seconds"))
    cells = [
        f"`{ROWS[name]}`",
        f"{middle('seconds'):.0f}",
        f"{middle('env_steps') / 1e6:.1f}M",
        f"{statistics.median(scores):{style}}",
        ", ".join(f"{score:{style}}" for score in scores),
        f"{max(on_simd, key=abs):+.1%}",
        f"{physics:.0%}, {rendering:.0%}, {1 - physics - rendering:.0%}",
        f"{max(result['train']['peak_memory_mb'] for result in results):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(programs: str, runs_folder: str, *chosen: str) -> None:
    runs = Path(runs_folder)
    for choice in chosen or ROWS:
        name, _, only_seed = choice.partition(":")
        if name not in ROWS:
            sys.exit(f"there is no row `{name}`; use one of: {', '.join(ROWS)}")
        for seed in [int(only_seed)] if only_seed else SEEDS:
            if (folder := runs / f"{name}_{seed}") not in finished(runs, name):
                train_and_score(programs, ROWS[name], seed, folder)
    print("| Flags | Seconds | Steps | Median | Each seed | On SIMD | Physics, rendering, networks | MB |")
    print("|---" * 8 + "|")
    for name in ROWS:
        if folders := finished(runs, name):
            print(describe(name, folders))


if __name__ == "__main__":
    main(*sys.argv[1:])
