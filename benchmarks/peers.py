"""Times saccade, Stable-Baselines3 and SBX with the same settings on the same cores, and prints the table.

Each first trains for a while untimed, which leaves out start-up and SBX's compilation. Then three stretches
are timed, and the median counts.

Usage: peers.py PROGRAMS_FOLDER
"""

import importlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

from lab import ask

PEERS = ["stable_baselines3", "sbx"]
STRETCHES = 3


@dataclass(frozen=True)
class Case:
    """The settings are RL Zoo's for the task. The steps are whole numbers of rollouts."""

    algorithm: str
    task: str
    envs: int
    settings: dict[str, float]
    untimed_steps: int
    timed_steps: int


PPO_PENDULUM = {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4}
PPO_CART = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8, "learning_rate": 1e-3}
CASES = [
    Case("sac", "Pendulum-v1", 1, {"learning_rate": 1e-3}, 300, 600),
    Case("ppo", "Pendulum-v1", 4, PPO_PENDULUM, 4096, 2 * 4096),
    Case("ppo", "CartPole-v1", 8, PPO_CART, 1024, 8 * 1024),
]


def median_stretch(clock: list[float]) -> float:
    return statistics.median(end - start for start, end in pairwise(clock))


def our_seconds(programs: str, case: Case) -> float:
    settings = [f"--set={key}={json.dumps(value)}" for key, value in {"n_envs": case.envs, **case.settings}.items()]
    with tempfile.TemporaryDirectory() as folder:
        train = ["train", "--task", case.task, "--algo", case.algorithm, "--preset=plain", *settings, "--out", folder]
        # The peers do not evaluate as they train either.
        train.append("--eval-freq=0")
        clock = [float(ask(programs, *train, "--steps", case.untimed_steps)["seconds"])]
        for stretch in range(1, STRETCHES + 1):
            steps = case.untimed_steps + stretch * case.timed_steps
            clock.append(ask(programs, *train, "--steps", steps, "--resume")["seconds"])
    return median_stretch(clock)


def peers_seconds(peer: str, case: Case) -> float:
    """For a process of its own, because a library counts the cores once, when it is imported."""
    importlib.import_module("torch").set_num_threads(len(os.sched_getaffinity(0)))
    envs = importlib.import_module("stable_baselines3.common.env_util").make_vec_env(case.task, case.envs, seed=0)
    algorithm = getattr(importlib.import_module(peer), case.algorithm.upper())
    model = algorithm("MlpPolicy", envs, seed=0, device="cpu", **case.settings).learn(case.untimed_steps)
    clock = [time.perf_counter()]
    for _ in range(STRETCHES):
        model.learn(case.timed_steps, reset_num_timesteps=False)
        clock.append(time.perf_counter())
    return median_stretch(clock)


def main(programs: str) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    print("| Steps a second | Cores | saccade | Stable-Baselines3 | SBX |\n" + "|---" * 5 + "|")
    for case in CASES:
        for count in range(1, len(cores) + 1):
            os.sched_setaffinity(0, cores[:count])
            seconds = [our_seconds(programs, case)]
            for peer in PEERS:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    seconds.append(process.submit(peers_seconds, peer, case).result())
            rates = " | ".join(f"{case.timed_steps / taken:,.0f}" for taken in seconds)
            print(f"| {case.algorithm.upper()} on `{case.task}` | {count} | {rates} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
