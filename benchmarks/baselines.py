"""Compares SDPG with the baselines from pixels, at equal time and with equal information, in a table and one plot.

Every actor is trained end to end, and every critic or teacher is given the privileged state. Each run has one core.
A finished run is not repeated.

Usage: baselines.py PROGRAMS_FOLDER RUNS_FOLDER [SEED...]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import ask, is_scored, read_scores, train_and_score

# Minutes in all, and those of them that distillation spends on its teacher.
TASKS = {"hopper": (1.0, 0.2), "so101-reach": (3.0, 0.4)}
ALGORITHMS = {
    "sdpg": "--set actor.sees=features",
    "ppo": "--set privileged_critic=true",
    "drqv2": "--set privileged_critic=true",
    "distillation": "",
}


def train(programs: str, runs: Path, task: str, algorithm: str, seed: int) -> str:
    (minutes, teacher_minutes), name = TASKS[task], f"{task}_{algorithm}_{seed}"
    shared, own, folder = f"--task {task} --threads 1 --eval-freq=0", ALGORITHMS[algorithm], runs / "pixels" / name
    if algorithm == "distillation":
        teacher = runs / "teachers" / name
        if not is_scored(teacher):
            train_and_score(programs, f"{shared} --obs state --minutes {teacher_minutes}", seed, teacher)
        minutes, own = minutes - teacher_minutes, f"--set teacher={teacher}/policy.onnx"
    if not is_scored(folder):
        train_and_score(programs, f"{shared} --obs pixels --algo {algorithm} --minutes {minutes} {own}", seed, folder)
    scores = read_scores(folder)
    success = f"{scores['eval']['success_rate']:.0%}" if "success_rate" in scores["eval"] else ""
    steps, mean_return = scores["train"]["env_steps"], scores["eval"]["mean_return"]
    return f"| `{task}` | `{algorithm}` | {seed} | {steps:,} | {mean_return:,.0f} | {success} |"


def main(programs: str, runs_folder: str, *seeds: str) -> None:
    runs, chosen = Path(runs_folder), [int(seed) for seed in seeds] or [101, 102, 103]
    jobs = [(task, algorithm, seed) for task in TASKS for algorithm in ALGORITHMS for seed in chosen]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        rows = list(pool.map(lambda job: train(programs, runs, *job), jobs))
    print("| Task | `--algo` | Seed | Steps | Return | Success |\n|---|---|---|---|---|---|", *rows, sep="\n")
    ask(programs, "plot", runs / "pixels", "-x", "time", "-o", runs / "baselines.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
