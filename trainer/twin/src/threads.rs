//! The threads that run a twin in real time, around the rig that they share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Result, anyhow};

use crate::camera::Stream;

/// Takes each encoded frame, with the time at which it should leave.
pub(crate) type Frames = Sender<(Instant, Vec<u8>)>;

pub(crate) struct Shared<R> {
    rig: Mutex<R>,
    stopping: AtomicBool,
}

impl<R> Shared<R> {
    pub(crate) fn rig(&self) -> MutexGuard<'_, R> {
        self.rig.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.stopping.load(Ordering::Relaxed)
    }
}

/// They are stopped when this is dropped.
pub(crate) struct Threads<R> {
    pub(crate) shared: Arc<Shared<R>>,
    handles: Vec<JoinHandle<Result<()>>>,
}

impl<R> Threads<R> {
    pub(crate) fn new(rig: R) -> Self {
        Self { shared: Arc::new(Shared { rig: rig.into(), stopping: false.into() }), handles: Vec::new() }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.handles.iter().any(JoinHandle::is_finished)
    }

    /// Gives the first failure, if there was one.
    pub(crate) fn join(&mut self) -> Result<()> {
        self.shared.stopping.store(true, Ordering::Relaxed);
        let results: Vec<_> = self.handles.drain(..).map(JoinHandle::join).collect();
        results.into_iter().try_for_each(|result| result.unwrap_or_else(|_| Err(anyhow!("part of the twin panicked"))))
    }
}

impl<R: Send + 'static> Threads<R> {
    pub(crate) fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Shared<R>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let shared = self.shared.clone();
        self.handles.push(thread::Builder::new().name(name.to_owned()).spawn(move || work(&shared))?);
        Ok(())
    }

    /// Serves what `camera` captures. Its first frame is slow and only shows that it works, so that one is returned.
    pub(crate) fn spawn_camera(
        &mut self,
        mut stream: Stream,
        camera: impl FnOnce(&Shared<R>, &Frames) -> Result<()> + Send + 'static,
    ) -> Result<Vec<u8>> {
        let (frames, delayed) = mpsc::channel();
        self.spawn("twin-camera", move |shared| camera(shared, &frames))?;
        let Ok((_, first)) = delayed.recv() else { return self.join().map(|()| Vec::new()) };
        self.spawn("twin-stream", move |_| {
            for (due, frame) in delayed {
                stream.serve_until(due);
                stream.publish(&frame);
            }
            Ok(())
        })?;
        Ok(first)
    }
}

impl<R> Drop for Threads<R> {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

pub(crate) fn sleep_until(due: Instant) {
    thread::sleep(due.saturating_duration_since(Instant::now()));
}
