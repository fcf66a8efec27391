//! A Rerun sink that keeps its first error. Rerun's own file sink only logs it, so a full disk would pass unnoticed.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use re_build_info::CrateVersion;
use re_log_encoding::{EncodeError, Encoder, EncodingOptions};
use re_sdk::log::LogMsg;
use re_sdk::sink::{LogSink, SinkFlushError};

pub(crate) type Output = Box<dyn Write + Send>;

/// Rerun keeps the file's index in memory until the end. A run that outgrows this gets none; readers do without it.
const MAX_INDEXED_MESSAGES: u64 = 10_000;

#[derive(Clone)]
pub(crate) struct Sink {
    encoder: Arc<Mutex<Encoder<Output>>>,
    messages: Arc<AtomicU64>,
    failure: Arc<OnceLock<String>>,
}

impl Sink {
    pub(crate) fn new(output: Output) -> Result<Self, EncodeError> {
        let encoder = Encoder::new_eager(CrateVersion::LOCAL, EncodingOptions::PROTOBUF_COMPRESSED, output)?;
        Ok(Self { encoder: Arc::new(Mutex::new(encoder)), messages: Arc::default(), failure: Arc::default() })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn finish(&self) -> Result<(), String> {
        self.write(|encoder| encoder.finish().and_then(|()| encoder.flush_blocking()));
        self.check()
    }

    fn write(&self, action: impl FnOnce(&mut Encoder<Output>) -> Result<(), EncodeError>) {
        let mut encoder = self.encoder.lock().unwrap_or_else(PoisonError::into_inner);
        if self.failure.get().is_none()
            && let Err(error) = action(&mut encoder)
        {
            self.failure.get_or_init(|| error.to_string());
        }
    }
}

impl LogSink for Sink {
    fn send(&self, message: LogMsg) {
        self.write(|encoder| {
            if self.messages.fetch_add(1, Ordering::Relaxed) == MAX_INDEXED_MESSAGES {
                encoder.do_not_emit_footer();
            }
            encoder.append(&message).map(drop)
        });
    }

    fn flush_blocking(&self, _timeout: Duration) -> Result<(), SinkFlushError> {
        self.write(Encoder::flush_blocking);
        self.check().map_err(SinkFlushError::failed)
    }
}
