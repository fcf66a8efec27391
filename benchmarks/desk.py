"""Scores a policy on a desk that training never draws, with each effect alone and then all together.

Usage: desk.py PROGRAMS_FOLDER MAKERS_FOLDER POLICY [EPISODES [ROW...]]

It needs scikit-image, whose sample photos cover the table.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from lab import ask

# Those of everyday surfaces and scenes, and not the microscope's or the test charts.
PHOTOS = """
astronaut.png brick.png chelsea.png coffee.png coins.png grass.png gravel.png motorcycle_left.png page.png rocket.jpg
"""
STOCK_SERVOS = """
dynamics.servo_gain = { scale = [0.337, 0.337], spread = false }
dynamics.servo_torque.scale = [0.77, 0.77]
dynamics.servo_acceleration.limit = [39, 39]
"""
EFFECTS = ["jaws", "shadows", "photos", "clutter", "webcam", "servos"]
ROWS = {"plain": [], **{effect: [effect] for effect in EFFECTS}, "all": EFFECTS}


def link_photos(folder: Path) -> None:
    package = find_spec("skimage")
    if package is None or package.origin is None:
        sys.exit("scikit-image is missing; run this through scripts/bench-desk")
    for name in PHOTOS.split():
        (folder / name).symlink_to((Path(package.origin).parent / "data" / name).resolve(strict=True))


def task_text(task: str, effects: list[str]) -> str:
    servos = STOCK_SERVOS
    if "servos" not in effects:
        servos = "".join(f"dynamics.servo_{part} = false\n" for part in ("gain", "torque", "acceleration"))
    clutter = "" if "clutter" in effects else "dynamics.clutter = false\n"
    return f'format = 2\nextends = "{task}"\n{servos}{clutter}'


def main(programs: str, makers: str, policy: str, episodes: str = "100", *chosen: str) -> None:
    if unknown := set(chosen) - set(ROWS):
        sys.exit(f"there is no row `{min(unknown)}`; use one of: {', '.join(ROWS)}")
    own = ask(programs, "eval", policy, "--episodes", episodes)
    print(f"| Effects | Success |\n|---|---|\n| Its own training world | {own['success_rate']:.0%} |", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        link_photos(folder)
        for name in chosen or ROWS:
            effects, task = ROWS[name], folder / "desk.toml"
            task.write_text(task_text(own["task"], effects))
            flags: list[object] = ["--opengl", "--meshes", makers, "--task", task, "--episodes", episodes]
            flags += ["--collisions"] if "jaws" in effects else []
            flags += ["--photos", folder] if "photos" in effects else []
            flags += [f"--no-{effect}" for effect in ("shadows", "webcam") if effect not in effects]
            print(f"| {name} | {ask(programs, 'eval', policy, *flags)['success_rate']:.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
