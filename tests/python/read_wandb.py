"""Reads the log of an offline Weights & Biases run, with the client's own message types."""

import glob
import json
import os
import struct
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.environ["PYTHONPATH"]), "bridge"))
from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER, WHOLE, LAST = 32768, 7, 1, 4


def records(data):
    """The log is in LevelDB's format, after a header of its own."""
    place, message = HEADER, b""
    while place + HEADER <= len(data):
        if BLOCK - place % BLOCK < HEADER:
            place += BLOCK - place % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        message += data[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (WHOLE, LAST):
            yield Record.FromString(message)
            message = b""


def plain(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


[path] = glob.glob(f"{sys.argv[1]}/wandb/offline-run-*/*.wandb")
with open(path, "rb") as file:
    logged = list(records(file.read()))
run = next(record.run for record in logged if record.HasField("run"))
history = [plain(record.history.item) for record in logged if record.HasField("history")]
about = {"project": run.project, "group": run.run_group, "name": run.display_name, "tags": list(run.tags)}
print(json.dumps({**about, "config": plain(run.config.update), "last": history[-1]}))
