//! The control loop's side of a recording: a bounded queue to the writer thread.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use saccade_support::InputError;

use crate::destination::{self, Destination};
use crate::stream::{DISK_TIMEOUT, VIEWER_TIMEOUT, WriteResult, WriterThread};
use crate::writer::Writer;
use crate::{EpisodeOutcome, Event, Level, Setup, Step};

const POOLED_STEPS: usize = 64;
/// Events have their own share of the queue, because a step that found it full would be lost from the pool.
const MAX_QUEUED_EVENTS: usize = 128;

enum Entry {
    Step(Box<Step>),
    Event(Event),
}

/// How a recording ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether any step was given. If not, the output is untouched.
    pub started: bool,
    /// Steps and events that found the queue full, or came after writing had failed.
    pub dropped: u64,
    /// Why writing stopped early, if it did.
    pub failure: Option<String>,
}

/// Queues steps for a writer thread. Only [`Recorder::finish`] ever blocks.
pub struct Recorder {
    queue: SyncSender<Entry>,
    queued_events: Arc<AtomicUsize>,
    /// Preallocated steps. The writer thread returns each once it is written.
    pool: Receiver<Box<Step>>,
    /// The stop reason has its own channel, so that a full queue cannot lose it.
    last_event: SyncSender<Event>,
    writer: WriterThread,
    accepted: Arc<AtomicU64>,
    steps: u64,
    events: u64,
}

impl Recorder {
    /// Checks that `path` can be written. It is created, with a backup of one that is there, at the first step.
    pub fn create(path: &Path, setup: Setup) -> Result<Self, InputError> {
        let owned = path.to_owned();
        destination::check_path(path)?;
        Self::spawn(setup, DISK_TIMEOUT, move || Destination::file(&owned))
            .map_err(|error| destination::unwritable(path, &error))
    }

    /// Records to something other than a file.
    pub fn to_writer(output: impl Write + Send + 'static, setup: Setup) -> io::Result<Self> {
        Self::spawn(setup, DISK_TIMEOUT, || Ok(Destination::Bytes(Box::new(output))))
    }

    /// Streams to the Rerun viewer at `address`, a host and port, whenever that is there to listen.
    pub fn to_viewer(address: &str, setup: Setup) -> Result<Self, InputError> {
        let viewer = Destination::viewer(address)?;
        Self::spawn(setup, VIEWER_TIMEOUT, || Ok(viewer))
            .map_err(|error| destination::unreachable_viewer(address, &error))
    }

    fn spawn(
        setup: Setup,
        timeout: Duration,
        open: impl FnOnce() -> io::Result<Destination> + Send + 'static,
    ) -> io::Result<Self> {
        let (pool_sender, pool) = mpsc::sync_channel(POOLED_STEPS);
        (0..POOLED_STEPS).for_each(|_| recycle(Box::default(), &setup, &pool_sender));
        let (queue, entries) = mpsc::sync_channel(POOLED_STEPS + MAX_QUEUED_EVENTS);
        let queued_events = Arc::new(AtomicUsize::new(0));
        let still_queued = Arc::clone(&queued_events);
        let entries = entries.into_iter().inspect(move |entry| {
            if matches!(entry, Entry::Event(_)) {
                still_queued.fetch_sub(1, Ordering::Release);
            }
        });
        let (last_event, last) = mpsc::sync_channel(1);
        let accepted = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&accepted);
        let entries = entries.chain(last.into_iter().map(Entry::Event));
        let start = || Writer::new(open()?, setup);
        let writer = WriterThread::spawn(timeout, move || write_all(entries, &counter, &pool_sender, start))?;
        Ok(Self { queue, queued_events, pool, last_event, writer, accepted, steps: 0, events: 0 })
    }

    /// Has `fill` overwrite a pooled step, then numbers and queues it. If the pool is empty, the step is dropped.
    ///
    /// The pooled step has a decision, and every list in it has the length that the [`Setup`] implies.
    pub fn step(&mut self, fill: impl FnOnce(&mut Step)) {
        if let Ok(mut step) = self.pool.try_recv() {
            fill(&mut step);
            step.index = self.steps;
            self.queue.try_send(Entry::Step(step)).ok();
        }
        self.steps += 1;
    }

    /// Queues a line for the event log, or drops it if the queue is full. `time` is as in [`Step::time`].
    pub fn event(&mut self, time: f64, level: Level, text: impl Into<String>) {
        self.queue_event(Event { time, level, text: text.into(), outcome: None });
    }

    /// The same, for a line that says how an episode went.
    pub fn outcome(&mut self, time: f64, outcome: EpisodeOutcome, text: impl Into<String>) {
        self.queue_event(Event { time, level: Level::Info, text: text.into(), outcome: Some(outcome) });
    }

    fn queue_event(&mut self, event: Event) {
        if self.queued_events.load(Ordering::Acquire) < MAX_QUEUED_EVENTS {
            self.queued_events.fetch_add(1, Ordering::Relaxed);
            self.queue.try_send(Entry::Event(event)).ok();
        }
        self.events += 1;
    }

    /// Adds a last event, and waits up to ten seconds for everything to be written. Stop the motors first.
    pub fn finish(self, time: f64, level: Level, text: impl Into<String>) -> Outcome {
        self.last_event.try_send(Event { time, level, text: text.into(), outcome: None }).ok();
        drop((self.queue, self.last_event));
        let failure = self.writer.join().err();
        let started = self.steps > 0;
        let offered = self.steps + self.events + 1;
        Outcome { started, dropped: if started { offered - self.accepted.load(Ordering::Relaxed) } else { 0 }, failure }
    }
}

fn recycle(mut step: Box<Step>, setup: &Setup, pool_sender: &SyncSender<Box<Step>>) {
    step.preallocate(setup);
    pool_sender.try_send(step).ok();
}

fn write_all(
    mut entries: impl Iterator<Item = Entry>,
    accepted: &AtomicU64,
    pool_sender: &SyncSender<Box<Step>>,
    start: impl FnOnce() -> WriteResult<Writer>,
) -> WriteResult {
    // A run that fails before its first step leaves an earlier recording where it is.
    let mut early = Vec::new();
    while !matches!(early.last(), Some(Entry::Step(_))) {
        let Some(entry) = entries.next() else { return Ok(()) };
        early.push(entry);
    }
    let mut writer = start()?;
    for entry in early.into_iter().chain(entries) {
        match entry {
            Entry::Step(step) => {
                writer.step(&step)?;
                recycle(step, &writer.setup, pool_sender);
            }
            Entry::Event(event) => writer.event(&event)?,
        }
        accepted.fetch_add(1, Ordering::Relaxed);
    }
    writer.finish()
}
