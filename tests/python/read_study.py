"""Opens a study with Optuna itself."""

import json
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.environ["PYTHONPATH"]), "bridge"))
import optuna

location, name = sys.argv[1:]
is_journal = location.endswith(".log")
storage = (
    optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(location)) if is_journal else location
)
study = optuna.load_study(study_name=name, storage=storage)
best = {"number": study.best_trial.number, "params": study.best_params}
trials = [{"state": trial.state.name, "params": trial.params} for trial in study.trials]
print(json.dumps({"best": best, "trials": trials}))
