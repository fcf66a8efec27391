"""Times training on one thread and on all cores, and with ten times the environments, and prints the table.

Usage: scaling.py PROGRAMS_FOLDER
"""

import statistics
import sys
import tempfile

from lab import Answer, ask

ROUNDS = 3
# Each has its flags, the steps of several seconds, and the setting and its value for ten times the environments.
ROWS = [
    ("--task hopper", 3_000_000, "rollout.groups=320"),
    ("--task hopper --obs pixels", 1_400_000, "rollout.groups=320"),
    ("--task walker", 1_500_000, "rollout.groups=640"),
    ("--task so101-lift-plain", 130_000, "rollout.groups=320"),
    ("--task Hopper-v4 --algo ppo", 400_000, "n_envs=640"),
]


def train(programs: str, flags: str, steps: int) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        return ask(programs, "train", *flags.split(), "--steps", steps, "--eval-freq=0", "--out", folder)


def rate(trained: Answer) -> float:
    return float(trained["env_steps"] / trained["seconds"])


def describe(programs: str, flags: str, steps: int, tenfold: str) -> str:
    # In turn, so that drift in the machine's speed affects both alike.
    rounds = [[train(programs, f"{flags} {more}", steps) for more in ("--threads 1", "")] for _ in range(ROUNDS)]
    one, every = (statistics.median(rate(runs[index]) for runs in rounds) for index in (0, 1))
    large = train(programs, f"{flags} --set {tenfold}", steps)
    cells = [
        f"`{flags}`",
        f"{one:,.0f}",
        f"{every:,.0f}",
        f"{every / one:.2f}",
        f"{rounds[0][1]['peak_memory_mb']:.0f}",
        f"{rate(large):,.0f}",
        f"{large['peak_memory_mb']:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(programs: str) -> None:
    lines = [describe(programs, *row) for row in ROWS]
    print("| Flags | One thread | All cores | Speed-up | MB | Ten times the environments | MB |\n" + "|---" * 7 + "|")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
