"""Prints a recording's robot and its policy steps, each with its JPEG, as Rerun's Python SDK reads them.

Usage: read_recording.py FILE.rrd
"""

import base64
import json
import sys

from rerun.experimental import RrdReader

steps: dict[int, dict[str, object]] = {}
robot, frames = None, {}
for chunk in RrdReader(sys.argv[1]).stream():
    table = chunk.to_record_batch()
    if chunk.entity_path == "/records/setup":
        robot = json.loads(table["json"][0][0].as_py())["robot"]
    elif chunk.entity_path == "/records/steps":
        steps |= {
            time.value: json.loads(row[0].as_py()) for time, row in zip(table["time"], table["json"], strict=True)
        }
    elif "EncodedImage:blob" in table.schema.names:
        for time, row in zip(table["time"], table["EncodedImage:blob"], strict=True):
            frames[time.value] = base64.b64encode(row[0].values.to_numpy().tobytes()).decode()
decided = [step | {"jpeg": frames[time]} for time, step in sorted(steps.items()) if step["decision"]]
print(json.dumps({"robot": robot, "steps": decided}))
