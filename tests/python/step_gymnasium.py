"""Steps the real Gymnasium. Standard input has its id, and episodes of a MuJoCo state and of a policy's outputs."""

import json
import sys
import warnings

import gymnasium
import numpy as np

warnings.simplefilter("ignore", DeprecationWarning)
asked = json.load(sys.stdin)
wrapped = gymnasium.make(asked["id"])
env = wrapped.unwrapped
is_mujoco = hasattr(env, "model")
# Where a classic task's own state is among the scene's positions and velocities.
CLASSIC_STATE = {"Pendulum": [0, 1], "CartPole": [0, 2, 1, 3], "Mountain": [0, 2]}


def start_from(state):
    env.reset(seed=0)
    if is_mujoco:
        env.set_state(state[: env.model.nq], state[env.model.nq : env.model.nq + env.model.nv])
    else:
        env.state = state[CLASSIC_STATE[asked["id"][:8]]]
    return env._get_obs() if hasattr(env, "_get_obs") else env.state


def control(action):
    if isinstance(env.action_space, gymnasium.spaces.Discrete):
        return int(action[0])
    high = env.model.actuator_ctrlrange[:, 1] if is_mujoco else env.action_space.high
    return np.array(action, np.float32).astype(np.float64) * high


episodes = []
for episode in asked["episodes"]:
    # The state starts with the time.
    steps = [{"observation": start_from(np.array(episode["state"][1:])).tolist(), "reward": 0.0, "terminated": False}]
    for action in episode["actions"]:
        observation, reward, terminated, _, _ = env.step(control(action))
        steps.append({"observation": observation.tolist(), "reward": float(reward), "terminated": bool(terminated)})
    episodes.append(steps)

starts = [env.reset(seed=seed)[0].tolist() for seed in range(asked["resets"])]
period = getattr(env, "dt", getattr(env, "tau", None))
json.dump(
    {"episodes": episodes, "starts": starts, "limit": wrapped.spec.max_episode_steps, "period": period}, sys.stdout
)
