"""Draws the learning curves of the runs that learning.py left.

Usage: curves.py RUNS_FOLDER PICTURE
"""

import math
import sys
from pathlib import Path

from learning import ROWS, finished, read_curve
from matplotlib.figure import Figure

COLUMNS = 3


def main(runs_folder: str, picture: str) -> None:
    rows = math.ceil(len(ROWS) / COLUMNS)
    figure = Figure(figsize=(4 * COLUMNS, 3 * rows), layout="constrained")
    for place, (name, flags) in enumerate(ROWS.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        for colour, folder in enumerate(finished(Path(runs_folder), name)):
            for stand_in, style in (("1", ":"), ("0", "-")):
                part = [(time, score) for time, score, point in read_curve(folder) if point["stand_in"] == stand_in]
                seconds, scores = [time for time, _ in part], [score for _, score in part]
                axes.plot(seconds, scores, style, color=f"C{colour}", linewidth=1.2)
        measure = "Success rate" if "so101" in flags else "Return"
        axes.set(title=flags, xlabel="Seconds", ylabel=f"{measure} in training", xlim=(0, None), ylim=(0, None))
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
