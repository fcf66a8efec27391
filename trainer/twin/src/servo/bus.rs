//! The servos' shared line: Feetech requests in, replies out.

use saccade_firmware::feetech::{BROADCAST, MAX_PACKET_BYTES, Packet, Parser, Request};

use super::Servo;
use crate::line::PacketLoss;

pub(crate) struct ServoBus {
    /// In the order of the robot's joints.
    pub(crate) servos: Vec<Servo>,
    echo: bool,
    parser: Parser,
}

impl ServoBus {
    pub(crate) fn new(servos: Vec<Servo>, echo: bool) -> Self {
        Self { servos, echo, parser: Parser::default() }
    }

    /// Executes each request that `sent` completes, and appends to `heard` what the sender then hears.
    pub(crate) fn transfer(&mut self, sent: &[u8], loss: &mut PacketLoss, heard: &mut Vec<u8>) {
        let mut requests = Vec::new();
        self.parser.receive(sent, |packet| requests.push(bytes_of(&packet)));
        for intact in requests {
            let mut arrived = intact.clone();
            loss.damage.servo_requests += loss.apply(&mut arrived);
            if self.echo {
                heard.extend(&arrived);
            }
            // A servo starts afresh when the line goes quiet, so a damaged length costs it only the one packet.
            Parser::default().receive(&arrived, |packet| {
                loss.damage.wrong_commands += u64::from(arrived != intact);
                for mut reply in self.execute(&packet) {
                    loss.damage.servo_replies += loss.apply(&mut reply);
                    heard.extend(reply);
                }
            });
        }
    }

    fn execute(&mut self, packet: &Packet) -> Vec<Vec<u8>> {
        let read = |servos: &[Servo], id: u8, address: u8, count: u8| {
            let servo = servos.iter().find(|servo| servo.answers_to(id))?;
            Some(bytes_of(&Packet { id, code: servo.fault_bits(), parameters: &servo.read(address, count)? }))
        };
        let servos = &mut self.servos;
        match Request::decode(packet) {
            Some(Request::Ping) => Vec::from_iter(read(servos, packet.id, 0, 0)),
            Some(Request::Read { address, count }) => Vec::from_iter(read(servos, packet.id, address, count)),
            Some(Request::SyncRead { address, count, ids }) if packet.id == BROADCAST => {
                ids.iter().filter_map(|&id| read(servos, id, address, count)).collect()
            }
            Some(Request::Write { address, data }) => {
                // Made first, as the write may change the servo's id.
                let silent = servos.iter().any(|servo| servo.answers_to(packet.id) && !servo.acknowledges_writes());
                let reply = read(servos, packet.id, 0, 0).filter(|_| !silent);
                write(servos, packet.id, address, data);
                Vec::from_iter(reply)
            }
            Some(Request::ClearTurns) => {
                let clear = |servo: &mut Servo| servo.clear_turns() && servo.acknowledges_writes();
                let answering = addressed(servos, packet.id).map(clear).filter(|&answers| answers).count();
                Vec::from_iter(read(servos, packet.id, 0, 0).filter(|_| answering > 0))
            }
            Some(Request::SyncWrite { address, count, entries }) if packet.id == BROADCAST => {
                entries.chunks(usize::from(count) + 1).for_each(|entry| write(servos, entry[0], address, &entry[1..]));
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

fn addressed(servos: &mut [Servo], id: u8) -> impl Iterator<Item = &mut Servo> {
    servos.iter_mut().filter(move |servo| servo.answers_to(if id == BROADCAST { servo.id() } else { id }))
}

fn write(servos: &mut [Servo], id: u8, address: u8, data: &[u8]) {
    addressed(servos, id).for_each(|servo| servo.write(address, data));
}

/// Empty if the packet is too long to send.
fn bytes_of(packet: &Packet) -> Vec<u8> {
    packet.encode(&mut [0; MAX_PACKET_BYTES]).unwrap_or_default().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Preset;
    use crate::fault::ServoFault;
    use crate::servo::RADIANS_PER_TICK;
    use crate::servo::tests::{STILL, servo};

    /// Just powered up, so that the readings have no noise yet.
    fn bus(echo: bool) -> ServoBus {
        ServoBus::new((1..=6).map(|id| servo(Preset::Factory, id, 2048)).collect(), echo)
    }

    /// Takes a step, and gives the position that one servo then reports.
    fn settled(bus: &mut ServoBus, servo: usize) -> u16 {
        bus.servos[servo].step(&STILL, 0.001);
        u16::from_le_bytes(bus.servos[servo].read(56, 2).unwrap().try_into().unwrap())
    }

    fn ask(bus: &mut ServoBus, request: &str) -> String {
        let request = request.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap());
        let (mut loss, mut heard) = (PacketLoss::new(0), Vec::new());
        request.for_each(|byte| bus.transfer(&[byte], &mut loss, &mut heard));
        heard.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn it_answers_the_worked_packets() {
        let bus = &mut bus(false);
        assert_eq!(ask(bus, "FF FF 01 02 01 FB"), "FF FF 01 02 00 FC");
        assert_eq!(ask(bus, "FF FF 01 04 02 03 02 F3"), "FF FF 01 04 00 09 03 EE");
        assert_eq!(ask(bus, "FF FF 01 04 02 38 02 BE"), "FF FF 01 04 00 00 08 F2");
        assert_eq!(ask(bus, "FF FF FE 0A 83 2A 02 01 00 08 02 E8 03 52"), "");
        assert_eq!((bus.servos[0].goal(), bus.servos[1].goal()), (0.0, -1048.0 * RADIANS_PER_TICK));

        assert_eq!(ask(bus, "FF FF 01 02 0A F2"), "FF FF 01 02 00 FC");
        assert_eq!((bus.servos[0].is_on(), bus.servos[1].is_on()), (false, true));

        bus.servos[..5].iter_mut().for_each(|servo| servo.fault = Some(ServoFault::Silent));
        bus.servos[5].fault = Some(ServoFault::Overloaded);
        assert!((0..100).any(|_| settled(bus, 5) == 2047));
        assert_eq!(ask(bus, "FF FF FE 0A 82 38 02 01 02 03 04 05 06 26"), "FF FF 06 04 20 FF 07 CF");
    }

    #[test]
    fn the_homing_offset_is_taken_from_what_it_reports() {
        let bus = &mut bus(false);
        assert_eq!(ask(bus, "FF FF 02 05 03 1F C8 0D 01"), "FF FF 02 02 00 FB");
        assert!(settled(bus, 1).abs_diff(2048 + 1480) <= 1);
        bus.servos[1].write(40, &[128]);
        assert!(settled(bus, 1).abs_diff(2048) <= 1 && !bus.servos[1].is_on());
    }

    #[test]
    fn a_broadcast_reaches_every_servo_and_only_its_echo_comes_back() {
        let bus = &mut bus(true);
        bus.servos.iter_mut().for_each(|servo| servo.write(40, &[1]));
        assert_eq!(ask(bus, "FF FF FE 04 03 28 00 D2"), "FF FF FE 04 03 28 00 D2");
        assert!(bus.servos.iter().all(|servo| !servo.is_on()));
    }
}
