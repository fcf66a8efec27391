//! Runs the built programs in a temporary folder, and parses their results.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use saccade_contract::Robot;
use serde_json::Value;
use tempfile::TempDir;

use crate::schedule::{Load, Turn};

/// Only there so that a hang fails its test.
const TIMEOUT: Duration = Duration::from_secs(90);
/// The shipped policy, in every [`Workdir`].
pub(crate) const POLICY: &str = "reach policy.onnx";
/// The scene and the task of the guide's own robot.
pub(crate) const EXAMPLE: [&str; 2] = ["pan-tilt.xml", "track.toml"];

pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Beside the `deps` folder that holds this test.
pub(crate) fn program(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
}

/// A working folder, and a turn on the machine.
pub(crate) struct Workdir {
    folder: TempDir,
    /// What keeps its own network namespace alive, if it has one.
    network: OnceCell<Process>,
    _turn: Turn,
}

impl Workdir {
    pub(crate) fn new() -> Self {
        Self::under(Load::Compute)
    }

    pub(crate) fn under(load: Load) -> Self {
        let _turn = Turn::wait(load);
        let folder = tempfile::Builder::new().prefix("zoë's desk").tempdir().unwrap();
        std::fs::copy(project("models/policies/so101-reach.onnx"), folder.path().join(POLICY)).unwrap();
        Self { folder, network: OnceCell::new(), _turn }
    }

    /// From now on its programs run in a network namespace that has only loopback.
    pub(crate) fn isolate_network(&self) {
        let script = "ip link set lo up && echo ready >&2 && exec cat";
        let mut holder = Process::spawn(Command::new("unshare").args(["--map-root-user", "--net", "sh", "-c", script]));
        assert_eq!(holder.read_message(), "ready\n");
        assert!(self.network.set(holder).is_ok());
    }

    pub(crate) fn launcher(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(holder) = self.network.get() else { return Command::new(program) };
        let mut command = Command::new("nsenter");
        command.args(["--user", "--net", "--preserve-credentials", "--target", &holder.id().to_string()]).arg(program);
        command
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub(crate) fn robot(&self, name: &str) -> Robot {
        Robot::load(&self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        saccade_support::files::write_atomic(&self.path(name), bytes.as_ref()).unwrap();
    }

    /// Copies one of the project's files or folders here.
    pub(crate) fn copy(&self, source: &str, name: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        output_of(Command::new("cp").arg("-r").args([project(source), self.path(name)]));
    }

    pub(crate) fn copy_example(&self) {
        EXAMPLE.iter().for_each(|name| self.copy(&format!("examples/pan-tilt/{name}"), name));
    }

    /// `line` is a program and its arguments, separated by spaces. The word POLICY stands for [`POLICY`].
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace().map(|word| if word == "POLICY" { POLICY } else { word });
        let mut command = self.launcher(program(words.next().unwrap()));
        command.args(words).arg("--json").current_dir(&self.folder);
        command
    }

    /// Runs it under one of `prlimit`'s limits, such as `--fsize=1000`.
    pub(crate) fn run_within(&self, limit: &str, line: &str) -> Exited {
        let (plain, mut capped) = (self.command(line), Command::new("prlimit"));
        capped.arg(limit).arg(plain.get_program()).args(plain.get_args()).current_dir(&self.folder);
        // Each thread's stack counts as memory too.
        Process::spawn(capped.env("RAYON_NUM_THREADS", "2")).finish()
    }

    pub(crate) fn start(&self, line: &str) -> Process {
        Process::spawn(&mut self.command(line))
    }

    pub(crate) fn run(&self, line: &str) -> Exited {
        self.start(line).finish()
    }

    /// Runs a script in `tests/python`, with the packages that `scripts/test` installs.
    pub(crate) fn python(&self, script: &str, arguments: &[&str]) -> Value {
        self.start_python(script, arguments).finish().expect(0)
    }

    pub(crate) fn start_python(&self, script: &str, arguments: &[&str]) -> Process {
        let mut command = self.launcher("python3");
        command.arg(project("tests/python").join(script)).args(arguments);
        command.env("PYTHONPATH", project(".native/test-python")).current_dir(&self.folder);
        Process::spawn(&mut command)
    }

    /// Starts a twin of the reach task, and copies its robot file to `robot.toml`.
    pub(crate) fn twin(&self, flags: &str) -> Twin {
        self.twin_of("so101-reach", flags)
    }

    pub(crate) fn twin_of(&self, task: &str, flags: &str) -> Twin {
        let mut process = self.start(&format!("saccade-lab twin --task {task} --commands {flags}"));
        let mut answers = BufReader::new(process.0.stdout.take().unwrap());
        let Some(ready) = read_json(&mut answers) else { panic!("{}", process.finish().messages) };
        std::fs::copy(ready["robot_file"].as_str().unwrap(), self.path("robot.toml")).unwrap();
        Twin { process, answers, ready }
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// Whether any file here has this text in it.
    pub(crate) fn any_file_contains(&self, text: &str) -> bool {
        Command::new("grep").args(["-rqF", text]).arg(self.folder.path()).status().unwrap().success()
    }

    /// Replaces the first `old` in a text file.
    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        assert!(text.contains(old), "{old} is not in {text}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Starts `saccade run` on `robot.toml`, and returns once the policy is driving.
    pub(crate) fn drive(&self) -> Process {
        self.drive_with("saccade run POLICY --robot robot.toml --pause 0")
    }

    pub(crate) fn drive_with(&self, line: &str) -> Process {
        let _ = std::fs::remove_file(self.path("events"));
        let mut run = self.start(&format!("{line} --events events"));
        let driving = || std::fs::read_to_string(self.path("events")).is_ok_and(|text| text.contains("episode_start"));
        wait_until("the first episode", || driving() || run.has_ended());
        assert!(driving(), "{}", run.finish().messages);
        run
    }
}

pub(crate) fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn read_json(lines: &mut impl BufRead) -> Option<Value> {
    serde_json::from_str(&lines.lines().next()?.ok()?).ok()
}

/// A child that is killed if its test ends first.
pub(crate) struct Process(Child);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Self(spawned.expect("the programs are built by scripts/setup"))
    }

    pub(crate) fn send_line(&mut self, line: &str) {
        self.send_keys(&format!("{line}\n"));
    }

    pub(crate) fn send_keys(&mut self, keys: &str) {
        self.0.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub(crate) fn read_message(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        line
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub(crate) fn finish(mut self) -> Exited {
        drop(self.0.stdin.take());
        // A program waits once a pipe is full, so both are read while it runs.
        let pipes = [drain(self.0.stdout.take()), drain(self.0.stderr.take())];
        wait_until("a program to end", || self.has_ended() && pipes.iter().all(JoinHandle::is_finished));
        let [result, messages] = pipes.map(|reader| reader.join().unwrap());
        Exited { status: self.0.wait().unwrap().code(), result, messages }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<String> {
    std::thread::spawn(|| pipe.map(|pipe| std::io::read_to_string(pipe).unwrap()).unwrap_or_default())
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Exited {
    status: Option<i32>,
    result: String,
    pub(crate) messages: String,
}

impl Exited {
    /// The one JSON object that it printed.
    #[track_caller]
    pub(crate) fn expect(&self, status: i32) -> Value {
        assert_eq!(self.status, Some(status), "{}\n{}", self.result, self.messages);
        serde_json::from_str(&self.result).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub(crate) fn expect_saying(&self, status: i32, phrases: &[&str]) -> Value {
        phrases.iter().for_each(|phrase| assert!(self.messages.contains(phrase), "no `{phrase}` in {}", self.messages));
        self.expect(status)
    }

    #[track_caller]
    pub(crate) fn expect_stop(&self, status: i32, reason: &str, phrases: &[&str]) -> Value {
        let result = self.expect_saying(status, phrases);
        assert_eq!(result["stop_reason"], reason, "{}", self.messages);
        result
    }
}

pub(crate) fn output_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub(crate) struct Twin {
    process: Process,
    answers: BufReader<ChildStdout>,
    pub(crate) ready: Value,
}

impl Twin {
    pub(crate) fn port(&self) -> &str {
        self.ready["serial"].as_str().unwrap()
    }

    pub(crate) fn ask(&mut self, command: &str) -> Value {
        self.process.send_line(command);
        let truth = read_json(&mut self.answers).expect("the twin has stopped");
        assert_eq!(truth["error"], Value::Null);
        truth
    }

    pub(crate) fn powered_servos(&mut self) -> usize {
        self.ask("truth")["powered"].as_array().unwrap().iter().filter(|&on| on == true).count()
    }

    pub(crate) fn angles(&mut self) -> Vec<f64> {
        numbers(&self.ask("truth")["angles"])
    }

    pub(crate) fn wait_for_state(&mut self, state: &str) {
        wait_until(state, || self.ask("truth")["firmware"] == state);
    }

    /// Waits for this much simulated time.
    pub(crate) fn wait(&mut self, seconds: f64) {
        let until = self.ask("truth")["seconds"].as_f64().unwrap() + seconds;
        std::thread::sleep(Duration::from_secs_f64(seconds));
        wait_until("time to pass", || self.ask("truth")["seconds"].as_f64() >= Some(until));
    }

    /// Checks that the arm, once it has braked, stays where it is with every servo powered.
    #[track_caller]
    pub(crate) fn assert_holds(&mut self) {
        self.wait(0.7);
        let held = self.angles();
        self.wait(1.0);
        assert!(max_difference(&held, &self.angles()) < 1_f64.to_radians(), "{held:?} {:?}", self.angles());
        assert_eq!(self.powered_servos(), 6);
    }
}

impl Drop for Twin {
    /// Unlike being killed, this lets it remove its folder.
    fn drop(&mut self) {
        drop(self.process.0.stdin.take());
        let _ = self.process.0.wait();
    }
}

pub(crate) fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

pub(crate) fn max_difference(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| (first - second).abs()).fold(0.0, f64::max)
}

#[test]
fn a_program_may_print_more_than_its_pipes_hold() {
    let finished = Process::spawn(Command::new("sh").args(["-c", "seq 100000 >&2; seq 100000"])).finish();
    assert_eq!([finished.result, finished.messages].map(|text| text.lines().count()), [100_000; 2]);
}
