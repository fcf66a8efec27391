//! Writes a provision to a controller, and reads one back.

use std::io;
use std::time::Duration;

use saccade_protocol::{
    BLOCK_PART_BYTES, BlockError, BlockPart, ControllerMessage, Decoder, Frame, Hello, HostMessage, MAX_BLOCK_BYTES,
    MAX_FRAME_BYTES, Provision, ProvisionError, Reason, Refusal, State, VERSION, is_newer,
};
use thiserror::Error;

use crate::config::random_nonce;
use crate::retry::{RETRY_INTERVAL, Retry};
use crate::session::HANDSHAKE_TIMEOUT;
use crate::{LinkError, Mismatch, Transport};

/// A board answers nothing while it erases its flash, which can take 4 s.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_millis(5);

/// Why a provision could not be written or read.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ProvisioningError {
    /// No controller could work with the provision, so it was not sent.
    #[error(transparent)]
    Unusable(#[from] ProvisionError),
    /// The port failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is no controller, it speaks another version, or it dropped the link.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The controller stopped answering.
    #[error("the controller stopped answering; check its cable and try again")]
    Unanswered,
    /// The controller's firmware keeps no provision.
    #[error("the controller's firmware does not take a provision (flash matching firmware)")]
    Unsupported,
    /// The controller said no, and keeps the provision that it had.
    #[error("the controller refused the provision: {}", explain(.0))]
    Refused(Refusal),
    /// The controller's block cannot be read.
    #[error("cannot read the controller's provision: {0}")]
    Unreadable(#[from] BlockError),
    /// What was read back is not what was written.
    #[error("the controller holds another provision than the one just written; try again")]
    Differs,
}

fn explain(&Refusal { reason, found, allowed, .. }: &Refusal) -> String {
    match (reason, State::from(found as u8)) {
        (Reason::WrongState, state) if state.is_latched() => format!(
            "the robot is {state}; support the arm, close the stop button's loop, and clear the latch or restart the board"
        ),
        (Reason::WrongState, state) => format!("the robot is {state}; try again once it is disarmed"),
        (Reason::NoSuchOutput, _) => format!("{reason} (channel {found}, and it has {allowed}, counted from 0)"),
        _ => reason.to_string(),
    }
}

/// Stores `provision` on the controller, where it comes into force at once, and checks it by reading it back.
///
/// The controller must be Disarmed. This opens a link of its own, which ends any session. `now` reads the caller's
/// clock.
pub fn write_provision(
    transport: &mut (impl Transport + ?Sized),
    provision: &Provision,
    now: impl FnMut() -> Duration,
) -> Result<(), ProvisioningError> {
    provision.check()?;
    let mut buffer = [0; MAX_BLOCK_BYTES];
    let block = provision.to_block(&mut buffer);
    let mut dialogue = Dialogue::open(transport, now)?;
    let mut staged = 0;
    for bytes in block.chunks(BLOCK_PART_BYTES) {
        let part = BlockPart { offset: staged, bytes: bytes.iter().copied().collect() };
        staged += bytes.len() as u16;
        let taken = |answer| (answer == ControllerMessage::BlockStaged(staged)).then_some(());
        dialogue.ask(&HostMessage::StageBlock(part), taken)?;
    }
    let stored = |answer| matches!(answer, ControllerMessage::BlockStored(_)).then_some(());
    dialogue.ask(&HostMessage::StoreBlock(staged), stored)?;
    if dialogue.read_block()? == block { Ok(()) } else { Err(ProvisioningError::Differs) }
}

/// The provision that the controller has stored, or `None` if it has none.
///
/// This opens a link of its own, which ends any session. `now` reads the caller's clock.
pub fn read_provision(
    transport: &mut (impl Transport + ?Sized),
    now: impl FnMut() -> Duration,
) -> Result<Option<Provision>, ProvisioningError> {
    let block = Dialogue::open(transport, now)?.read_block()?;
    Ok(if block.is_empty() { None } else { Some(Provision::from_block(&block)?.0) })
}

/// A link on which each request is repeated until it is answered.
struct Dialogue<'a, T: ?Sized, Clock> {
    transport: &'a mut T,
    now: Clock,
    decoder: Decoder,
    link_id: u32,
    boot_id: u32,
    next_sequence: u32,
    bytes_received: u64,
}

impl<'a, T: Transport + ?Sized, Clock: FnMut() -> Duration> Dialogue<'a, T, Clock> {
    fn open(transport: &'a mut T, now: Clock) -> Result<Self, ProvisioningError> {
        let decoder = Decoder::default();
        let mut dialogue =
            Self { transport, now, decoder, link_id: 0, boot_id: 0, next_sequence: 0, bytes_received: 0 };
        let nonce = random_nonce();
        let welcome =
            dialogue.repeat(&HostMessage::Hello(Hello { nonce }), HANDSHAKE_TIMEOUT, |frame| match frame.message {
                ControllerMessage::Welcome(welcome) if welcome.nonce == nonce => {
                    Some((frame.version, frame.link_id, welcome.boot_id))
                }
                _ => None,
            })?;
        let silence = LinkError::NoAnswer { waited: HANDSHAKE_TIMEOUT, bytes_received: dialogue.bytes_received };
        let (version, link_id, boot_id) = welcome.ok_or(silence)?;
        if version != VERSION {
            return Err(LinkError::Mismatch(vec![Mismatch::Version { host: VERSION, controller: version }]).into());
        }
        Ok(Self { link_id, boot_id, ..dialogue })
    }

    fn read_block(&mut self) -> Result<Vec<u8>, ProvisioningError> {
        let mut block = Vec::new();
        while block.len() <= MAX_BLOCK_BYTES {
            let offset = block.len() as u16;
            let bytes = self.ask(&HostMessage::ReadBlock(offset), |answer| match answer {
                ControllerMessage::Block(part) if part.offset == offset => Some(part.bytes),
                _ => None,
            })?;
            block.extend(&bytes);
            if !bytes.is_full() {
                break;
            }
        }
        Ok(block)
    }

    /// Returns what `pick` makes of the first message that it takes for the answer.
    fn ask<Answer>(
        &mut self,
        request: &HostMessage,
        pick: impl Fn(ControllerMessage) -> Option<Answer>,
    ) -> Result<Answer, ProvisioningError> {
        let (link_id, boot_id, first_sequence) = (self.link_id, self.boot_id, self.next_sequence);
        let outcome = self.repeat(request, ANSWER_TIMEOUT, |frame| match frame.message {
            _ if frame.link_id != link_id => None,
            ControllerMessage::Refusal(refusal) if !is_newer(first_sequence, refusal.request) => {
                Some(Err(ProvisioningError::Refused(refusal)))
            }
            ControllerMessage::Unsupported(unsupported) if unsupported.kind == request.kind() => {
                Some(Err(ProvisioningError::Unsupported))
            }
            ControllerMessage::UnknownLink(unknown) if unknown.boot_id == boot_id => {
                Some(Err(LinkError::Displaced.into()))
            }
            ControllerMessage::UnknownLink(unknown) => Some(Err(LinkError::Restarted(unknown.reset_cause).into())),
            message => pick(message).map(Ok),
        })?;
        outcome.ok_or(ProvisioningError::Unanswered)?
    }

    /// `None` means that `pick` took no frame within `timeout`.
    fn repeat<Answer>(
        &mut self,
        request: &HostMessage,
        timeout: Duration,
        pick: impl Fn(Frame<ControllerMessage>) -> Option<Answer>,
    ) -> io::Result<Option<Answer>> {
        let started = (self.now)();
        let (mut retry, mut unsent, mut buffer) = (Retry::default(), Vec::new(), [0; MAX_FRAME_BYTES]);
        while (self.now)().saturating_sub(started) < timeout {
            if unsent.is_empty() && retry.fire((self.now)(), RETRY_INTERVAL) {
                unsent.extend(Frame::new(self.link_id, self.next_sequence, request.clone()).encode(&mut buffer));
                self.next_sequence += 1;
            }
            if !unsent.is_empty() {
                let written = self.transport.write(&unsent)?;
                unsent.drain(..written);
            }
            let count = self.transport.read(&mut buffer, READ_TIMEOUT)?;
            self.bytes_received += count as u64;
            let frames: Vec<_> = buffer[..count].iter().filter_map(|&byte| self.decoder.push(byte)?.ok()).collect();
            if let Some(answer) = frames.into_iter().find_map(&pick) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }
}
