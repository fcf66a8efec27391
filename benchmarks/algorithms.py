"""Trains and scores the standard algorithms, side by side on one core each, and prints the table.

A finished run is not repeated.

Usage: algorithms.py PROGRAMS_FOLDER RUNS_FOLDER [ROW...]
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import ask, is_scored, read_scores, train_and_score

# Seeds 1 and 2 follow if seed 0 took less.
QUICK_SECONDS = 100
PENDULUM = "--task Pendulum-v1 --algo"
CAR = "--task MountainCarContinuous-v0 --algo"
TEACHER = Path("models/policies/sac/MountainCarContinuous-v0.onnx")
EPISODES = "EPISODES"

ROWS = {
    **{name: f"{PENDULUM} {name}" for name in ["sac", "tqc", "crossq", "td3", "ddpg", "ppo", "ppo-kl", "sac-n"]},
    "simba": f"{PENDULUM} sac --set policy=SimbaPolicy",
    "droq": f"{PENDULUM} droq",
    "cart-ppo": "--task CartPole-v1 --algo ppo",
    "cart-dqn": "--task CartPole-v1 --algo dqn",
    "hopper-ppo": "--task Hopper-v4 --algo ppo",
    "car-dqn": "--task MountainCar-v0 --algo dqn",
    "car-rlpd": f"{CAR} rlpd --dataset {EPISODES}",
    "car-plain-sac": f"{CAR} sac --preset plain --steps 5000",
}


def folders(runs: Path, name: str) -> list[Path]:
    return [runs / f"{name}_{seed}" for seed in range(3)]


def describe(name: str, scored: list[Path]) -> str:
    results = [read_scores(folder) for folder in scored]
    trained, scores = [result["train"] for result in results], [result["eval"] for result in results]
    shown = (f"{score['mean_return']:,.0f}" for score in scores)
    cells = [
        f"`{ROWS[name]}`",
        f"{trained[0]['env_steps']:,}",
        f"{statistics.median(run['seconds'] for run in trained):.0f}",
        ", ".join(shown),
        f"{max(run['peak_memory_mb'] for run in trained):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(programs: str, runs_folder: str, *chosen: str) -> None:
    if unknown := set(chosen) - set(ROWS):
        sys.exit(f"there is no row `{min(unknown)}`; use one of: {', '.join(ROWS)}")
    runs, names = Path(runs_folder), chosen or list(ROWS)
    runs.mkdir(parents=True, exist_ok=True)
    episodes = runs / "episodes.safetensors"
    if any(EPISODES in ROWS[name] for name in names):
        ask(programs, "eval", TEACHER, "--episodes", 20, "--seed", 1, "--save", episodes)

    def measure(run: tuple[str, int]) -> None:
        name, seed = run
        if not is_scored(folder := folders(runs, name)[seed]):
            train_and_score(programs, f"{ROWS[name].replace(EPISODES, str(episodes))} --threads 1", seed, folder)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(measure, [(name, 0) for name in names]))
        quick = [name for name in names if read_scores(folders(runs, name)[0])["train"]["seconds"] < QUICK_SECONDS]
        list(pool.map(measure, [(name, seed) for name in quick for seed in (1, 2)]))

    print("| Flags | Steps | Seconds | Each seed | MB |\n" + "|---" * 5 + "|")
    for name in ROWS:
        if scored := [folder for folder in folders(runs, name) if is_scored(folder)]:
            print(describe(name, scored))


if __name__ == "__main__":
    main(*sys.argv[1:])
