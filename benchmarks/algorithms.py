"""Trains and scores the standard algorithms, and prints the table. A finished run is not repeated.

Usage: algorithms.py PROGRAMS_FOLDER RUNS_FOLDER [ROW...]
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lab import ask, is_scored, read_scores, train_and_score


@dataclass(frozen=True)
class Row:
    """A row with a time limit has the machine to itself. The rest run side by side, on one thread each."""

    flags: str

    def is_timed(self) -> bool:
        return "--minutes" in self.flags

    def has_more_seeds(self, first: Path) -> bool:
        """Seeds 1 and 2 follow if seed 0 was quick."""
        return not self.is_timed() and read_scores(first)["train"]["seconds"] < QUICK_SECONDS


QUICK_SECONDS = 180
PENDULUM = "--task Pendulum-v1 --algo"
CAR = "--task MountainCarContinuous-v0 --algo"
REACH = "--task so101-reach --minutes 3 --algo"
TEACHER = Path("models/policies/sac/MountainCarContinuous-v0.onnx")
EPISODES = "EPISODES"

ROWS = {
    **{name: Row(f"{PENDULUM} {name}") for name in ["sac", "tqc", "crossq", "td3", "ddpg", "ppo", "ppo-kl", "sac-n"]},
    "simba": Row(f"{PENDULUM} sac --set policy=SimbaPolicy"),
    "droq": Row(f"{PENDULUM} droq"),
    "cart-ppo": Row("--task CartPole-v1 --algo ppo"),
    "cart-dqn": Row("--task CartPole-v1 --algo dqn"),
    "hopper-ppo": Row("--task Hopper-v4 --algo ppo"),
    "car-dqn": Row("--task MountainCar-v0 --algo dqn"),
    "car-rlpd": Row(f"{CAR} rlpd --dataset {EPISODES}"),
    "car-plain-sac": Row(f"{CAR} sac --preset plain --steps 5000"),
    "reach-sdpg": Row(f"{REACH} sdpg --set actor.sees=features"),
    **{f"reach-{name}": Row(f"{REACH} {name} --set privileged_critic=true") for name in ["ppo", "drqv2"]},
}


def folders(runs: Path, name: str) -> list[Path]:
    return [runs / f"{name}_{seed}" for seed in range(3)]


def describe(name: str, scored: list[Path]) -> str:
    results = [read_scores(folder) for folder in scored]
    trained, scores = [result["train"] for result in results], [result["eval"] for result in results]
    shown = (
        f"{score['success_rate']:.0%}" if "success_rate" in score else f"{score['mean_return']:,.0f}"
        for score in scores
    )
    cells = [
        f"`{ROWS[name].flags}`",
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
    if any(EPISODES in ROWS[name].flags for name in names):
        ask(programs, "eval", TEACHER, "--episodes", 20, "--seed", 1, "--save", episodes)

    def measure(run: tuple[str, int]) -> None:
        name, seed = run
        row, folder = ROWS[name], folders(runs, name)[seed]
        if is_scored(folder):
            return
        flags = row.flags.replace(EPISODES, str(episodes)) + ("" if row.is_timed() else " --threads 1")
        train_and_score(programs, flags, seed, folder)

    for timed, at_once in [(False, len(os.sched_getaffinity(0))), (True, 1)]:
        with ThreadPoolExecutor(at_once) as pool:
            own = [name for name in names if ROWS[name].is_timed() == timed]
            list(pool.map(measure, [(name, 0) for name in own]))
            quick = [name for name in own if ROWS[name].has_more_seeds(folders(runs, name)[0])]
            list(pool.map(measure, [(name, seed) for name in quick for seed in (1, 2)]))

    print("| Flags | Steps | Seconds | Each seed | MB |\n" + "|---" * 5 + "|")
    for name in ROWS:
        if scored := [folder for folder in folders(runs, name) if is_scored(folder)]:
            print(describe(name, scored))


if __name__ == "__main__":
    main(*sys.argv[1:])
