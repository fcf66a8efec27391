//! Opens cameras, and serves them and signals while another thread does a command's work.

use std::future::poll_fn;
use std::sync::Mutex;
use std::task::Poll;
use std::thread;

use anyhow::{Context, anyhow};
use saccade_camera::Camera;
use saccade_contract::RobotCamera;
use saccade_control::{Clock, SystemClock};
use saccade_support::InputError;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::runtime::{self, Runtime};
use tokio::signal::unix::signal;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

/// Ctrl-C, Ctrl-\, `kill` and a closed terminal.
pub(crate) const STOP_SIGNALS: [i32; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];

/// Held while some work deals with signals itself.
static BUSY: Mutex<()> = Mutex::new(());

/// From now on [`STOP_SIGNALS`] end the program with the status that `on_exit` returns, except during
/// [`Streams::serve`]. A signal that has been caught once never gets its default action back, so a command that goes on
/// after such work needs this.
pub(crate) fn exit_on_interrupt(on_exit: impl Fn() -> u8 + Send + 'static) -> anyhow::Result<()> {
    let mut signals = Signals::new(STOP_SIGNALS)?;
    thread::Builder::new().name("signals".to_owned()).spawn(move || {
        if let Some(_idle) = signals.forever().find_map(|_| BUSY.try_lock().ok()) {
            // Otherwise the main thread could report a second result before the process has ended.
            let _stderr = std::io::stderr().lock();
            std::process::exit(on_exit().into());
        }
    })?;
    Ok(())
}

/// The tokio runtime that receives network cameras and signals.
pub(crate) struct Streams {
    runtime: Option<Runtime>,
    /// Stamps the frames.
    pub(crate) clock: SystemClock,
}

impl Streams {
    pub(crate) fn start(clock: SystemClock) -> anyhow::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().context("tokio cannot start")?;
        Ok(Self { runtime: Some(runtime), clock })
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is only taken when dropped")
    }

    /// Receives frames until `work` is done.
    pub(crate) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime().block_on(work)
    }

    /// All at once, as each may take a second to start. The results are in the same order.
    pub(crate) fn open<'a>(
        &self,
        cameras: impl IntoIterator<Item = &'a RobotCamera>,
    ) -> Vec<Result<Camera, InputError>> {
        let clock = self.clock;
        let mut opened = self.block_on(async {
            let open = |(index, camera)| async move { (index, Camera::open(&camera, move || clock.now()).await) };
            cameras.into_iter().cloned().enumerate().map(open).collect::<JoinSet<_>>().join_all().await
        });
        opened.sort_by_key(|&(index, _)| index);
        opened.into_iter().map(|(_, camera)| camera).collect()
    }

    /// Runs `work` on the control thread, while this one serves the cameras and calls `on_signal` for each of
    /// `signals`.
    pub(crate) fn serve<T: Send>(
        &self,
        signals: &[i32],
        on_signal: impl Fn(),
        work: impl FnOnce() -> T + Send,
    ) -> anyhow::Result<T> {
        let _entered = self.runtime().enter();
        let listeners: Result<Vec<_>, _> = signals.iter().map(|&number| signal(number.into())).collect();
        let mut listeners = listeners.context("signals cannot be caught")?;
        let _busy = (!signals.is_empty()).then(|| BUSY.lock());
        // Nothing is sent: the channel closes when the thread ends, even by a panic.
        let (running, mut ended) = oneshot::channel::<()>();
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("control".to_owned()).spawn_scoped(scope, move || {
                let _running = running;
                work()
            })?;
            self.block_on(poll_fn(|context| {
                for listener in &mut listeners {
                    while listener.poll_recv(context) == Poll::Ready(Some(())) {
                        on_signal();
                    }
                }
                std::pin::Pin::new(&mut ended).poll(context).map(drop)
            }));
            let crashed = "the control loop crashed. Without setpoints the robot holds, then relaxes";
            thread.join().map_err(|_| anyhow!(crashed))
        })
    }
}

impl Drop for Streams {
    /// Dropping a runtime would wait for a name look-up that has hung.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
