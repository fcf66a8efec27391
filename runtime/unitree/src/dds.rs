//! The robot's DDS network, on one interface.

use std::fmt::Display;
use std::net::Ipv4Addr;

use rustdds::no_key::{DataWriterCdr, SimpleDataReaderCdr};
use rustdds::policy::{History, ResourceLimits};
use rustdds::{
    DomainParticipant, DomainParticipantBuilder, GUID, Publisher, QosPolicies, RTPSEntity, Subscriber, Topic, TopicKind,
};

use crate::{Message, sockets};

/// Samples that a reader keeps between two ticks.
const READER_DEPTH: i32 = 16;

/// The network cannot be joined.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NetworkError(String);

fn failed(error: impl Display) -> NetworkError {
    NetworkError(format!("DDS does not start: {error}"))
}

/// The IPv4 address of a network interface that is up.
pub fn interface_address(name: &str) -> Result<Ipv4Addr, NetworkError> {
    let all = netdev::get_interfaces();
    let Some(interface) = all.iter().find(|interface| interface.name == name) else {
        let names: Vec<_> = all.iter().map(|interface| interface.name.as_str()).collect();
        return Err(NetworkError(format!("there is no such network interface; there are {}", names.join(", "))));
    };
    let address = interface.ipv4.first().filter(|_| interface.is_up());
    address.map(|network| network.addr()).ok_or_else(|| NetworkError("it is down, or has no IPv4 address".to_owned()))
}

/// A participant in one domain. It sends and listens on its interface alone.
pub struct Network {
    participant: DomainParticipant,
    publisher: Publisher,
    subscriber: Subscriber,
    /// Whether its traffic stays on this computer.
    pub is_loopback: bool,
}

/// Takes what other participants write on a topic. It is best-effort, which matches any writer.
pub struct Reader<T: Message> {
    reader: SimpleDataReaderCdr<T>,
    participant: GUID,
}

/// Writes on a topic. It is reliable, which matches any reader, and it never waits.
pub struct Writer<T: Message>(DataWriterCdr<T>);

impl Network {
    /// Discovery goes on in the background.
    pub fn join(interface: &str, domain: u16) -> Result<Self, NetworkError> {
        let address = interface_address(interface)?;
        let builder = DomainParticipantBuilder::new(domain).with_only_networks([address]);
        let participant = builder.same_host_loopback(address.is_loopback()).build().map_err(failed)?;
        let unbound =
            |error| failed(format!("its sockets cannot be kept to that interface, which needs Linux 5.7: {error}"));
        sockets::bind_all_to(interface).map_err(unbound)?;
        let publisher = participant.create_publisher(&QosPolicies::qos_none()).map_err(failed)?;
        let subscriber = participant.create_subscriber(&QosPolicies::qos_none()).map_err(failed)?;
        Ok(Self { participant, publisher, subscriber, is_loopback: address.is_loopback() })
    }

    /// Subscribes to a topic.
    pub fn reader<T: Message>(&self, topic: &str) -> Result<Reader<T>, NetworkError> {
        let qos = QosPolicies::builder().best_effort().history(History::KeepLast { depth: READER_DEPTH }).build();
        let reader = self.subscriber.create_simple_datareader_no_key(&self.topic::<T>(topic)?, Some(qos));
        Ok(Reader { reader: reader.map_err(failed)?, participant: self.participant.guid() })
    }

    /// Publishes on a topic.
    pub fn writer<T: Message>(&self, topic: &str) -> Result<Writer<T>, NetworkError> {
        // With a bounded window, one reader that has died without a word would keep damping from being sent.
        let unbounded = ResourceLimits { max_samples: i32::MAX, max_instances: 1, max_samples_per_instance: i32::MAX };
        let qos = QosPolicies::builder().reliable(rustdds::Duration::ZERO).history(History::KeepLast { depth: 1 });
        let qos = qos.resource_limits(unbounded).build();
        self.publisher.create_datawriter_no_key_cdr(&self.topic::<T>(topic)?, Some(qos)).map(Writer).map_err(failed)
    }

    fn topic<T: Message>(&self, name: &str) -> Result<Topic, NetworkError> {
        let qos = QosPolicies::qos_none();
        self.participant.create_topic(name.to_owned(), T::TYPE_NAME.to_owned(), &qos, TopicKind::NoKey).map_err(failed)
    }
}

impl<T: Message> Reader<T> {
    /// What has come since the last call, oldest first, each with a number for its writer. One that does not decode is
    /// left out.
    pub fn take(&self) -> impl Iterator<Item = (T, u128)> {
        self.reader.drain_read_notifications();
        let samples = std::iter::from_fn(|| self.reader.try_take_one().transpose());
        let others = samples
            .take(4 * READER_DEPTH as usize)
            .flatten()
            .filter(|it| it.writer_guid.prefix != self.participant.prefix);
        others.map(|sample| (sample.sample, u128::from_le_bytes(sample.writer_guid.to_bytes())))
    }
}

impl<T: Message> Writer<T> {
    /// As on any network, it may be lost.
    pub fn write(&self, message: T) {
        let _ = self.0.write(message, None);
    }
}

#[cfg(test)]
mod tests {
    use rustdds::CDRSerializerAdapter;
    use rustdds::no_key::SerializerAdapter;

    use super::*;
    use crate::{LowCmd, LowState, MOTORS, MotorCmd};

    fn body<T: Message>(message: &T) -> Vec<u8> {
        CDRSerializerAdapter::<T>::to_bytes(message).unwrap().to_vec()
    }

    #[test]
    fn the_bodies_on_the_wire_are_the_makers() {
        let command = body(&LowCmd::new([MotorCmd::IDLE; MOTORS]));
        assert_eq!([command.len(), body(&LowState::default()).len()], [808, 1176]);
        assert_eq!((&command[..3], command[22]), (&[0xfe, 0xef, 0xff][..], 1));
        assert_eq!(command[804..], 0x06e5_77cd_u32.to_le_bytes());
    }
}
