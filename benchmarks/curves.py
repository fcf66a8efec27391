"""Draws the learning curves of the runs that learning.py left.

Usage: curves.py RUNS_FOLDER PICTURE
"""

import sys
from pathlib import Path

from learning import ROWS, finished, read_curve
from matplotlib.figure import Figure

PANELS = {"lift": "Success", "hopper": "Return", "walker": "Return"}


def main(runs_folder: str, picture: str) -> None:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for axes, (task, measure) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        names = [name for name in ROWS if name.startswith(task)]
        for colour, name in enumerate(names):
            for seed, folder in enumerate(finished(Path(runs_folder), name)):
                for stand_in, style in (("1", ":"), ("0", "-")):
                    part = [(time, score) for time, score, point in read_curve(folder) if point["stand_in"] == stand_in]
                    label = name if (seed, style) == (0, "-") else None
                    minutes, scores = [time / 60 for time, _ in part], [score for _, score in part]
                    axes.plot(minutes, scores, style, color=f"C{colour}", linewidth=1.2, label=label)
        axes.axhline(ROWS[task].goal, color="grey", linewidth=0.6)
        axes.set(xlabel="Minutes on two cores", ylabel=measure, xlim=(0, None), ylim=(0, None))
        axes.legend(loc="center right", frameon=False)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
