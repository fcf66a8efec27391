"""Calls saccade-lab for the benchmarks."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Answer = dict[str, Any]


def ask(programs: str, *words: object, launcher: Sequence[str] = (), program: str = "saccade-lab") -> Answer:
    command = [str(word) for word in (*launcher, Path(programs) / program, *words, "--json")]
    answer: Answer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return answer


def train_and_score(programs: str, flags: str, seed: int, folder: Path) -> None:
    trained = ask(programs, "train", *flags.split(), "--seed", seed, "--out", folder)
    if trained["interrupted"]:
        sys.exit(f"stopped; delete {folder} before the next try")
    scores = {"eval": ask(programs, "eval", folder), "eval_simd": ask(programs, "eval", folder, "--simd")}
    (folder / "scores.json").write_text(json.dumps({"train": trained, **scores}))


def is_scored(folder: Path) -> bool:
    return (folder / "scores.json").exists()


def read_scores(folder: Path) -> dict[str, Answer]:
    """What `train`, `eval` and `eval --simd` said."""
    scores: dict[str, Answer] = json.loads((folder / "scores.json").read_text())
    return scores
