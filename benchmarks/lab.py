"""Calls saccade-lab for the benchmarks."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Answer = dict[str, Any]


def ask(programs: str, *words: object, launcher: Sequence[str] = (), program: str = "saccade-lab") -> Answer:
    command = [str(word) for word in (*launcher, Path(programs) / program, *words, "--json")]
    answer: Answer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return answer


def ask_unchecked(programs: str, *words: object, program: str = "saccade-lab") -> Answer:
    """Whatever the program's exit status, and without its messages."""
    command = [str(word) for word in (Path(programs) / program, *words, "--json")]
    answer: Answer = json.loads(subprocess.run(command, check=False, capture_output=True).stdout)
    return answer


class Twin:
    """A running `saccade-lab twin`. `ready` is its first answer: its addresses and its robot file, or an error."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.ready = self.read()

    def read(self) -> Answer:
        assert self.process.stdout is not None
        answer: Answer = json.loads(self.process.stdout.readline() or "{}")
        return answer

    def tell(self, command: str) -> Answer:
        print(command, file=self.process.stdin, flush=True)
        return self.read()


@contextmanager
def start_twin(programs: str, policy: Path, *flags: str) -> Iterator[Twin]:
    command = [str(Path(programs) / "saccade-lab"), "twin", "--json", "--commands", f"--policy={policy}", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Twin(process)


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
