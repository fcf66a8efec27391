"""Times the same steps of hopper on one single-threaded rank and on two, and prints the table.

The two take turns, so that a slow spell of the machine falls on both.

Usage: ranks.py PROGRAMS_FOLDER
"""

import statistics
import sys
import tempfile

from lab import ask

CASES = [
    "--steps 1500000",
    "--algo ppo --set n_envs=32 --set n_steps=128 --set batch_size=1024 --steps 200000",
]
TRIES = 3


def steps_a_second(programs: str, flags: str, ranks: int) -> float:
    train = ["train", "--task=hopper", *flags.split(), "--threads=1", "--eval-freq=0"]
    with tempfile.TemporaryDirectory() as folder:
        trained = ask(programs, *train, "--out", folder, launcher=["mpirun", "--allow-run-as-root", "-n", str(ranks)])
    if len(trained["fingerprints"]) != ranks or len(set(trained["fingerprints"])) != 1:
        sys.exit(f"{ranks} ranks ended with the weights {trained['fingerprints']}")
    return float(trained["env_steps"] / trained["seconds"])


def main(programs: str) -> None:
    print("| Steps a second | One rank | Two ranks | Each try's ratio |\n" + "|---" * 4 + "|")
    for flags in CASES:
        tries = [[steps_a_second(programs, flags, ranks) for ranks in (1, 2)] for _ in range(TRIES)]
        one, two = (statistics.median(rates) for rates in zip(*tries, strict=True))
        ratios = ", ".join(f"{second / first:.2f}" for first, second in tries)
        print(f"| `{flags}` | {one:,.0f} | {two:,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
