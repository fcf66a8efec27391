"""Trains and scores each row of the learning results, and prints the table. A finished run is not repeated.

Usage: learning.py PROGRAMS_FOLDER RUNS_FOLDER [ROW[:SEED]...]
"""

import csv
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from lab import is_scored, read_scores, train_and_score


@dataclass(frozen=True)
class Row:
    """One way to train. `goal` is the success rate, or the return, whose first crossing is timed."""

    flags: str
    goal: float
    seeds: int = 3


ROWS = {
    "lift": Row("--task so101-lift", 0.9),
    "hopper": Row("--task hopper", 3500),
    "hopper-pixels": Row("--task hopper --obs pixels", 3000, seeds=1),
    "hopper-authors": Row("--task hopper --preset authors", 3500, seeds=1),
    "walker": Row("--task walker", 2500),
}
FULL_WINDOW = "100"


def read_curve(folder: Path) -> list[tuple[float, float, dict[str, str]]]:
    """Seconds and score, with the rest of the row. The score is the success rate where the task has one."""
    with (folder / "curve.csv").open(newline="") as table:
        points = [point for point in csv.DictReader(table) if point["mean_return"]]
    return [(float(point["seconds"]), float(point["success_rate"] or point["mean_return"]), point) for point in points]


def seconds_to(goal: float, folder: Path) -> float | None:
    """When 100 training episodes in a row, played with the policy's real inputs, first averaged the goal."""
    counted = (
        (seconds, score)
        for seconds, score, point in read_curve(folder)
        if point["episodes"] == FULL_WINDOW and point["stand_in"] == "0"
    )
    return next((seconds for seconds, score in counted if score >= goal), None)


def finished(runs: Path, name: str) -> list[Path]:
    folders = (runs / f"{name}_{seed}" for seed in range(ROWS[name].seeds))
    return [folder for folder in folders if is_scored(folder)]


def describe(name: str, folders: list[Path]) -> str:
    results = [read_scores(folder) for folder in folders]
    measure, style = ("success_rate", ".0%") if "success_rate" in results[0]["eval"] else ("mean_return", ",.0f")
    scores = [result["eval"][measure] for result in results]
    times = [seconds_to(ROWS[name].goal, folder) for folder in folders]

    def middle(key: str) -> float:
        return float(statistics.median(result["train"][key] for result in results))

    physics, rendering = (middle(key) / middle("seconds") for key in ("physics_seconds", "render_seconds"))
    cells = [
        f"`{ROWS[name].flags}`",
        f"{middle('seconds') / 60:.0f}",
        f"{middle('env_steps') / 1e6:.1f}M",
        f"{statistics.median(scores):{style}}",
        ", ".join(f"{score:{style}}" for score in scores),
        ", ".join("never" if seconds is None else f"{seconds:.0f}" for seconds in times),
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
        for seed in [int(only_seed)] if only_seed else range(ROWS[name].seeds):
            if (folder := runs / f"{name}_{seed}") not in finished(runs, name):
                train_and_score(programs, ROWS[name].flags, seed, folder)
    print("| Flags | Minutes | Steps | Median | Each seed | Seconds to the goal | Physics, rendering, networks | MB |")
    print("|---" * 8 + "|")
    for name in ROWS:
        if folders := finished(runs, name):
            print(describe(name, folders))


if __name__ == "__main__":
    main(*sys.argv[1:])
