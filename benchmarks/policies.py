"""Scores every shipped policy in its own task, and prints the table.

Usage: policies.py PROGRAMS_FOLDER
"""

import sys
from pathlib import Path

from lab import ask

# Fewer would leave a success rate uncertain by 4 points.
EPISODES = 400
# Its own task has stairs of several heights.
TASKS = {"go2-terrain": ["--task", "go2-stairs"]}


def score(programs: str, policy: str | Path, task: str, *flags: str) -> str:
    """Its return, success rate and measures."""
    scores = ask(programs, "eval", policy, *TASKS.get(task, []), *flags)
    success = [f"{scores['success_rate']:.0%}"] if "success_rate" in scores else []
    measures = [f"`{key}` {value:.2f}" for key, value in scores.get("measures", {}).items()]
    return ", ".join([f"{scores['mean_return']:,.0f}", *success, *measures])


def main(programs: str) -> None:
    print("| Policy | Return, success and measures |\n|---|---|")
    for name in (policy["name"] for policy in ask(programs, "policies")["policies"]):
        print(f"| `{name}` | {score(programs, name, name, f'--episodes={EPISODES}')} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
