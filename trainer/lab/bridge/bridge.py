"""Lets saccade-lab drive Optuna and Weights & Biases.

Each line of standard input names a method of `Bridge` and its arguments, as JSON. Each gets one line in answer.
"""

from __future__ import annotations

import json
import os
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    import optuna
    import wandb

# Processes that open a new database together race to create its tables.
OPENING_TRIES = 4


class Dimension(TypedDict):
    """One setting to search: among `choices`, or else from `low` to `high`."""

    name: str
    choices: list[str | float | bool]
    low: float
    high: float
    log: bool
    whole: bool


def open_storage(location: str) -> optuna.storages.BaseStorage:
    from optuna.storages import JournalStorage, RDBStorage, journal

    if "://" not in location:
        return JournalStorage(journal.JournalFileBackend(location))
    for attempt in range(1, OPENING_TRIES):
        try:
            return RDBStorage(location)
        except Exception:  # noqa: BLE001 (each database's driver raises its own)
            time.sleep(0.2 * attempt)
    return RDBStorage(location)


def make_sampler(name: str, startup_trials: int, seed: int) -> optuna.samplers.BaseSampler:
    from optuna import samplers

    if name == "random":
        return samplers.RandomSampler(seed)
    if name == "cmaes":
        return samplers.CmaEsSampler(n_startup_trials=startup_trials, seed=seed, warn_independent_sampling=False)
    # The liar keeps processes from all trying the same neighbourhood.
    return samplers.TPESampler(n_startup_trials=startup_trials, seed=seed, multivariate=True, constant_liar=True)


def make_pruner(name: str, startup_trials: int, evaluations: int) -> optuna.pruners.BasePruner:
    from optuna import pruners

    if name == "median":
        return pruners.MedianPruner(n_startup_trials=startup_trials, n_warmup_steps=evaluations // 3 + 1)
    if name == "halving":
        return pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=4)
    if name == "hyperband":
        return pruners.HyperbandPruner(min_resource=1, max_resource=evaluations)
    return pruners.NopPruner()


def suggest(trial: optuna.Trial, dimension: Dimension) -> object:
    name, low, high, log = dimension["name"], dimension["low"], dimension["high"], dimension["log"]
    if dimension["choices"]:
        return trial.suggest_categorical(name, dimension["choices"])
    if dimension["whole"]:
        return trial.suggest_int(name, int(low), int(high), log=log)
    return trial.suggest_float(name, low, high, log=log)


class Bridge:
    study: optuna.Study
    run: wandb.Run
    trial: optuna.Trial | None = None

    def open_study(self, storage: str, name: str, create: bool, subject: str) -> str | None:
        """Gives what the study is about, which is `subject` if it is new. None if there is no such study."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        opened = open_storage(storage)
        if not create and name not in optuna.get_all_study_names(opened):
            return None
        self.study = optuna.create_study(storage=opened, study_name=name, direction="maximize", load_if_exists=True)
        if create and "subject" not in self.study.user_attrs:
            self.study.set_user_attr("subject", subject)
        return str(self.study.user_attrs.get("subject", "something else"))

    def ask(
        self, space: list[Dimension], sampler: str, pruner: str, startup_trials: int, evaluations: int, seed: int
    ) -> tuple[int, dict[str, object]]:
        """Begins a trial, and gives its number and values."""
        self.study.pruner = make_pruner(pruner, startup_trials, evaluations)
        self.trial = trial = self.study.ask()
        # Seeded by the trial, or processes with one seed would all draw the same values.
        self.study.sampler = make_sampler(sampler, startup_trials, (seed * 1_000_003 + trial.number) % 2**32)
        return trial.number, {dimension["name"]: suggest(trial, dimension) for dimension in space}

    def annotate(self, settings: list[str], run_dir: str) -> None:
        assert self.trial
        self.trial.set_user_attr("settings", settings)
        self.trial.set_user_attr("run_dir", run_dir)

    def report(self, step: int, value: float) -> bool:
        """Gives whether the trial should be pruned."""
        assert self.trial
        self.trial.report(value, step)
        return bool(self.trial.should_prune())

    def tell(self, state: str, value: float | None = None) -> None:
        from optuna.trial import TrialState

        if self.trial:
            self.study.tell(self.trial, value, TrialState[state.upper()])
        self.trial = None

    def trials(self) -> list[dict[str, object]]:
        return [
            {
                "number": trial.number,
                "state": trial.state.name.lower(),
                "value": trial.value,
                "params": trial.params,
                "settings": trial.user_attrs.get("settings", []),
                "run_dir": trial.user_attrs.get("run_dir"),
            }
            for trial in self.study.get_trials(deepcopy=False)
        ]

    def start_tracking(self, folder: str, run_id: str | None, **details: Any) -> str:
        """Gives the run's id."""
        import wandb

        # What the client would note of this script says nothing about the run.
        settings = wandb.Settings(x_disable_meta=True, x_save_requirements=False, disable_git=True, console="off")
        self.run = wandb.init(dir=folder, id=run_id, resume="allow" if run_id else None, settings=settings, **details)
        self.run.define_metric("*", step_metric="global_step")
        return str(self.run.id)

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self.run.log({"global_step": step, **metrics})

    def finish_tracking(self) -> None:
        self.run.finish()


def main() -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    bridge = Bridge()
    try:
        for line in sys.stdin.buffer:
            method, arguments = json.loads(line)
            try:
                answer = {"Ok": getattr(bridge, method)(**arguments)}
            except Exception as error:  # noqa: BLE001 (the caller reports it)
                answer = {"Err": str(error) or type(error).__name__}
            print(json.dumps(answer), file=answers)
    except BrokenPipeError:
        pass
    finally:
        # If saccade-lab was killed, its trial would otherwise count as running for ever.
        bridge.tell("fail")


if __name__ == "__main__":
    main()
