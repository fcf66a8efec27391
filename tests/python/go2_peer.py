"""Plays a Go2 with Eclipse Cyclone DDS on loopback until its input closes, and prints what it was sent.

The types, the C layout and the CRC are declared here from Unitree's descriptions, and share nothing with saccade's.
"""

import ctypes as c
import json
import select
import sys
import zlib

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

NUMBERS = {
    "u8": (types.uint8, c.c_uint8),
    "u16": (types.uint16, c.c_uint16),
    "i16": (types.int16, c.c_int16),
    "u32": (types.uint32, c.c_uint32),
    "i32": (types.int32, c.c_int32),
    "f32": (types.float32, c.c_float),
}
HEADER = "head:u8*2 level_flag:u8 frame_reserve:u8 sn:u32*2 version:u32*2 bandwidth:u16"
STRUCTS = {
    "MotorCmd": "mode:u8 q:f32 dq:f32 tau:f32 kp:f32 kd:f32 reserve:u32*3",
    "BmsCmd": "off:u8 reserve:u8*3",
    "LowCmd": f"{HEADER} motor_cmd:MotorCmd*20 bms_cmd:BmsCmd wireless_remote:u8*40 led:u8*12 fan:u8*2 gpio:u8"
    " reserve:u32 crc:u32",
    "IMUState": "quaternion:f32*4 gyroscope:f32*3 accelerometer:f32*3 rpy:f32*3 temperature:u8",
    "MotorState": "mode:u8 q:f32 dq:f32 ddq:f32 tau_est:f32 q_raw:f32 dq_raw:f32 ddq_raw:f32 temperature:u8 lost:u32"
    " reserve:u32*2",
    "BmsState": "version_high:u8 version_low:u8 status:u8 soc:u8 current:i32 cycle:u16 bq_ntc:u8*2 mcu_ntc:u8*2"
    " cell_vol:u16*15",
    "LowState": f"{HEADER} imu_state:IMUState motor_state:MotorState*20 bms_state:BmsState foot_force:i16*4"
    " foot_force_est:i16*4 tick:u32 wireless_remote:u8*40 bit_flag:u8 adc_reel:f32 temperature_ntc1:u8"
    " temperature_ntc2:u8 power_v:f32 power_a:f32 fan_frequency:u16*4 reserve:u32 crc:u32",
}
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
CONFIG = """<CycloneDDS><Domain><General><Interfaces><NetworkInterface name="lo"/></Interfaces></General></Domain>
</CycloneDDS>"""

kinds, sample_types = dict(NUMBERS), {}
for name, declaration in STRUCTS.items():
    on_wire, in_c = {}, []
    for field, kind in (word.split(":") for word in declaration.split()):
        element, _, count = kind.partition("*")
        idl, ctype = kinds[element]
        on_wire[field] = types.array[idl, int(count)] if count else idl
        in_c.append((field, ctype * int(count) if count else ctype))
    idl = make_idl_struct(f"{name}_", f"unitree_go.msg.dds_.{name}_", on_wire)
    kinds[name] = idl, type(name, (c.Structure,), {"_fields_": in_c})
    sample_types[kinds[name][1]] = idl

BYTES = types.sequence[types.uint8]
IDS = {"id": types.int64, "api_id": types.int64}
ASKED = {"lease": types.int64, "priority": types.int32, "noreply": bool, "parameter": str, "binary": BYTES}
Request = make_idl_struct("Request_", "unitree_api.msg.dds_.Request_", IDS | ASKED)
ANSWERED = {"status": types.int32, "data": str, "binary": BYTES}
Response = make_idl_struct("Response_", "unitree_api.msg.dds_.Response_", IDS | ANSWERED)


def to_sample(value):
    if isinstance(value, c.Structure):
        return sample_types[type(value)](*(to_sample(getattr(value, field)) for field, _ in value._fields_))
    return [to_sample(element) for element in value] if isinstance(value, c.Array) else value


def to_c(sample, ctype):
    if issubclass(ctype, c.Structure):
        return ctype(*(to_c(getattr(sample, field), kind) for field, kind in ctype._fields_))
    return ctype(*(to_c(element, ctype._type_) for element in sample)) if issubclass(ctype, c.Array) else sample


def crc(struct):
    """CRC-32/MPEG-2 of the words, which is zlib's on mirrored bits."""
    laid_out = bytes(struct)[:-4]
    words = b"".join(laid_out[at : at + 4][::-1] for at in range(0, len(laid_out), 4))
    return int(f"{zlib.crc32(words.translate(REVERSED_BITS)) ^ 0xFFFFFFFF:032b}"[::-1], 2)


(LowCmd, CLowCmd), (LowState, CLowState) = kinds["LowCmd"], kinds["LowState"]
starting = CLowCmd(head=(0xFE, 0xEF), level_flag=0xFF)
for motor in starting.motor_cmd:
    motor.mode, motor.q, motor.dq = 1, 2.146e9, 16000
state = CLowState(head=(0xFE, 0xEF), level_flag=0xFF)
state.imu_state.quaternion[0], state.bms_state.soc, state.wireless_remote[0] = 1, 63, 0x55
for index, motor in enumerate(state.motor_state[:12]):
    motor.q, motor.temperature = (0, 1.3, -2.7)[index % 3], 30 + index

domain = Domain(int(sys.argv[1]), CONFIG)
participant = DomainParticipant(int(sys.argv[1]))
states = DataWriter(participant, Topic(participant, "rt/lowstate", LowState))
commands = DataReader(participant, Topic(participant, "rt/lowcmd", LowCmd), Qos(Policy.History.KeepLast(1)))
requests = DataReader(participant, Topic(participant, "rt/api/motion_switcher/request", Request))
responses = DataWriter(participant, Topic(participant, "rt/api/motion_switcher/response", Response))
seen = {"commands": 0, "wrong": 0, "gains": [], "requests": [], "starting_crc": crc(starting)}
seen["struct_bytes"] = [c.sizeof(CLowCmd), c.sizeof(CLowState)]
while not select.select([sys.stdin], [], [], 0.004)[0]:
    for request in requests.take(8):
        if isinstance(request, Request):
            seen["requests"].append([request.api_id, request.parameter])
            mode = "" if [1003, "{}"] in seen["requests"] else "normal"
            responses.write(Response(request.id, request.api_id, 0, json.dumps({"name": mode}), []))
    for sample in commands.take():
        if isinstance(sample, LowCmd):
            command, first = to_c(sample, CLowCmd), sample.motor_cmd[0]
            is_idle = bytes(command.motor_cmd[12]) == bytes(starting.motor_cmd[12])
            seen["commands"] += 1
            seen["wrong"] += not (bytes(command)[:3] == b"\xfe\xef\xff" and is_idle and command.crc == crc(command))
            seen["body_bytes"] = len(sample.serialize(use_version_2=False)) - 4
            seen["gains"] += [[first.kp, first.kd]] if [[first.kp, first.kd]] != seen["gains"][-1:] else []
            for motor, wanted in zip(state.motor_state[:12], sample.motor_cmd, strict=False):
                motor.q = wanted.q if wanted.kp else motor.q
    state.tick += 1
    state.crc = crc(state)
    states.write(to_sample(state))
print(json.dumps(seen))
