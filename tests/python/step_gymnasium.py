"""Steps the real Gymnasium. Standard input has its id, and episodes of a MuJoCo state and actions between -1 and 1."""

import json
import sys
import warnings

import gymnasium
import numpy as np

warnings.simplefilter("ignore", DeprecationWarning)
asked = json.load(sys.stdin)
wrapped = gymnasium.make(asked["id"])
env = wrapped.unwrapped
episodes = []
for episode in asked["episodes"]:
    env.reset(seed=0)
    # The state starts with the time.
    state, nq, nv = np.array(episode["state"][1:]), env.model.nq, env.model.nv
    env.set_state(state[:nq], state[nq : nq + nv])
    steps = [{"observation": env._get_obs().tolist(), "reward": 0.0, "terminated": False}]
    for action in episode["actions"]:
        control = np.array(action, np.float32).astype(np.float64) * env.model.actuator_ctrlrange[:, 1]
        observation, reward, terminated, _, _ = env.step(control)
        steps.append({"observation": observation.tolist(), "reward": float(reward), "terminated": bool(terminated)})
    episodes.append(steps)

starts = [env.reset(seed=seed)[0].tolist() for seed in range(asked["resets"])]
json.dump(
    {"episodes": episodes, "starts": starts, "limit": wrapped.spec.max_episode_steps, "period": env.dt}, sys.stdout
)
