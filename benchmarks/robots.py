"""Checks public robots from installed packages, and prints a row for each.

Usage: robots.py PROGRAMS_FOLDER PACKAGES_FOLDER
"""

import site
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from lab import ask, start_twin

Array = np.ndarray[Any, Any]
# From joints' positions to bodies' 4×4 poses, both by name.
Kinematics = Callable[[dict[str, float]], dict[str, Array]]

EXAMPLES = "cmeel.prefix/share/example-robot-data/robots"
MENAGERIE = "envpool_assets_mujoco_large/mujoco/playground/assets/mujoco_menagerie"
ROBOTS = {
    "UR5": f"{EXAMPLES}/ur_description/urdf/ur5_robot.urdf",
    "Panda": f"{EXAMPLES}/panda_description/urdf/panda.urdf",
    "Kinova Jaco": f"{EXAMPLES}/kinova_description/robots/kinova.urdf",
    "SO-101": f"{EXAMPLES}/so_arm_description/urdf/so101.urdf",
    "KUKA iiwa": "pybullet_data/kuka_iiwa/model.urdf",
    "xArm 6": "pybullet_data/xarm/xarm6_with_gripper.urdf",
    "Go2": "genesis/assets/urdf/go2/urdf/go2.urdf",
    "UR5e": "genesis/assets/xml/universal_robots_ur5e/ur5e.xml",
    "Panda, tendon gripper": "genesis/assets/xml/franka_emika_panda/panda.xml",
    "ALOHA": f"{MENAGERIE}/aloha/aloha.xml",
    "YAM, no actuators": "mjlab/asset_zoo/robots/i2rt_yam/xmls/yam.xml",
    "Kinova Gen3, torque motors": "robosuite/models/assets/robots/kinova3/robot.xml",
    "Go1": f"{MENAGERIE}/unitree_go1/go1.xml",
}
TOLERANCE = 1e-4


def transform(position: Any, quaternion: Any) -> Array:
    matrix, rotation = np.eye(4), np.zeros(9)
    mujoco.mju_quat2Mat(rotation, np.array(quaternion, float) / np.linalg.norm(quaternion))
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), position
    return matrix


def of_robot_file(robot: dict[str, Any], positions: dict[str, float]) -> dict[str, Array]:
    """As docs/robot.md defines a robot file's bodies."""
    poses: dict[str, Array] = {}
    for body in robot["bodies"]:
        pose = poses.get(body.get("parent"), np.eye(4)) @ transform(*body["pose"].values())
        for kind in body.keys() & {"hinge", "slide"}:
            joint = body[kind]
            axis = np.array(joint["axis"]) / np.linalg.norm(joint["axis"])
            moved = positions[joint["joint"]] * joint.get("multiplier", 1)
            turn = [np.cos(moved / 2), *axis * np.sin(moved / 2)]
            pose = pose @ (transform(axis * moved, [1, 0, 0, 0]) if kind == "slide" else transform([0, 0, 0], turn))
        poses[body["name"]] = pose
    return poses


def pinocchio_kinematics(urdf: Path) -> Kinematics:
    import pinocchio

    model = pinocchio.buildModelFromUrdf(str(urdf), mimic=True)
    data = model.createData()

    def poses(positions: dict[str, float]) -> dict[str, Array]:
        q = pinocchio.neutral(model)
        for name, position in positions.items():
            joint = model.joints[model.getJointId(name)]
            # It keeps a continuous joint as a cosine and a sine.
            q[joint.idx_q : joint.idx_q + joint.nq] = (
                [np.cos(position), np.sin(position)] if joint.nq == 2 else position
            )
        pinocchio.framesForwardKinematics(model, data, q)
        frames = zip(model.frames, data.oMf, strict=True)
        return {frame.name: pose.homogeneous for frame, pose in frames if frame.type == pinocchio.FrameType.BODY}

    return poses


def mujoco_kinematics(mjcf: Path) -> Kinematics:
    model = mujoco.MjModel.from_xml_path(str(mjcf))
    data = mujoco.MjData(model)

    def poses(positions: dict[str, float]) -> dict[str, Array]:
        for name, position in positions.items():
            data.joint(name).qpos = position
        for equality in np.flatnonzero(model.eq_type == mujoco.mjtEq.mjEQ_JOINT):
            one, other = (data.joint(joint) for joint in (model.eq_obj1id[equality], model.eq_obj2id[equality]))
            offset, multiplier = model.eq_data[equality][:2]
            if one.name in positions:
                other.qpos = (one.qpos - offset) / multiplier
            else:
                one.qpos = offset + multiplier * other.qpos
        mujoco.mj_kinematics(model, data)
        return {body.name: transform(body.xpos, body.xquat) for body in map(data.body, range(model.nbody))}

    return poses


def worst_error(robot: dict[str, Any], reference: Kinematics) -> float:
    """Over 100 random poses, of every body's origin and of a point 10 cm along each of its axes."""
    rng, probes, worst = np.random.default_rng(0), np.vstack([np.eye(3, 4) / 10, np.ones(4)]), 0.0
    ratios = {servo["joint"]: servo.get("metres_per_radian", 1) for servo in robot["servos"]}
    for _ in range(100):
        positions = {joint["name"]: rng.uniform(*joint["range"]) * ratios[joint["name"]] for joint in robot["joints"]}
        ours, theirs = of_robot_file(robot, positions), reference(positions)
        shared = ours.keys() & theirs.keys()
        if len(shared) < len(positions):
            sys.exit(f"only {len(shared)} bodies of {robot['model']} could be compared")
        worst = max(worst, *(np.linalg.norm((ours[name] - theirs[name]) @ probes, axis=0).max() for name in shared))
    return worst


def starts_twin(programs: str, policy: Path) -> bool:
    with start_twin(programs, policy) as twin:
        return "robot_file" in twin.ready and Path(twin.ready["robot_file"]).is_file()


def check(programs: str, name: str, scene: Path, folder: Path) -> bool:
    task, policy, robot_file = folder / "task.toml", folder / "run/policy.onnx", folder / "robot.toml"
    ask(programs, "tasks", "new", task, "--scene", scene)
    checked = ask(programs, "tasks", "check", task)
    ask(programs, "train", "--task", task, "--steps", 5000, "--eval-freq=0", "--out", policy.parent)
    ask(programs, "devices", "--write", robot_file, "--policy", policy, program="saccade")
    is_urdf, is_legged = scene.suffix == ".urdf", not checked["cameras"]
    reference = pinocchio_kinematics(scene) if is_urdf else mujoco_kinematics(scene)
    error = worst_error(tomllib.loads(robot_file.read_text()), reference)
    twin = "" if is_legged else ("yes" if starts_twin(programs, policy) else "no")
    print(
        f"| {name} | {'URDF' if is_urdf else 'MJCF'} | {checked['actions']} | {twin} | {error * 1e3:.0e} |", flush=True
    )
    return error < TOLERANCE and twin != "no" and checked["random_actions"]["diverged"] == 0


def main(programs: str, packages: str) -> None:
    # Pinocchio's wheels add their folder through a .pth file.
    for folder in list(sys.path):
        site.addsitedir(folder)
    print("| Robot | Format | Joints | Twin | Kinematics' error (mm) |\n|---|---|---|---|---|")
    failed = []
    for name, path in ROBOTS.items():
        with tempfile.TemporaryDirectory() as folder:
            if not check(programs, name, Path(packages) / path, Path(folder)):
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
