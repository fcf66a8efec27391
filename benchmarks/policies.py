"""Scores every shipped policy in its own task, and prints the table.

Usage: policies.py PROGRAMS_FOLDER
"""

import sys

from lab import ask

# Its own task has stairs of several heights.
TASKS = {"go2-terrain": ["--task", "go2-stairs"]}


def main(programs: str) -> None:
    print("| Policy | Mean return | Success | Measures |\n|---|---|---|---|")
    for name in (policy["name"] for policy in ask(programs, "policies")["policies"]):
        scores = ask(programs, "eval", name, *TASKS.get(name, []))
        success = f"{scores['success_rate']:.0%}" if "success_rate" in scores else ""
        measures = ", ".join(f"`{key}` {value:.2f}" for key, value in scores.get("measures", {}).items())
        print(f"| `{name}` | {scores['mean_return']:,.0f} | {success} | {measures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
