//! `hub push` and `hub pull`, against a stand-in for the Hub's API on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Desk, Finished, POLICY, Running, output_of, project};

pub(crate) const TOKEN: &str = "hf_madeUpForThisTest";

/// The files of the repository `ann/reach`. The revision `cut` breaks off half way through them.
#[derive(Default)]
pub(crate) struct StandIn(BTreeMap<String, Vec<u8>>);

impl StandIn {
    /// Gives its address.
    pub(crate) fn start() -> String {
        let (listener, mut hub) = (TcpListener::bind("127.0.0.1:0").unwrap(), Self::default());
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().for_each(|stream| hub.serve(&stream.unwrap())));
        address
    }

    fn serve(&mut self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
        let token = header("authorization").unwrap_or_default();
        let (status, answer) = match path.strip_prefix("/ann/reach/resolve/").and_then(|rest| rest.split_once('/')) {
            Some((_, file)) => self.0.get(file).map_or((404, Vec::new()), |bytes| (200, bytes.clone())),
            // As a careless server might, it repeats what it was sent.
            None if token != format!("Bearer {TOKEN}") => (401, json!({ "error": token }).to_string().into()),
            None => (200, self.call(path, &body).to_string().into()),
        };
        let sent = if method == "HEAD" { 0 } else { answer.len() / if path.contains("/cut/") { 2 } else { 1 } };
        write!(stream, "HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n", answer.len()).unwrap();
        stream.write_all(&answer[..sent]).unwrap();
    }

    fn call(&mut self, path: &str, body: &[u8]) -> Value {
        let messages: Vec<Value> = serde_json::Deserializer::from_slice(body).into_iter().map(Result::unwrap).collect();
        match path {
            "/api/repos/create" => {
                assert_eq!(
                    messages[0],
                    json!({ "organization": "ann", "name": "reach", "private": true, "type": "model" })
                );
                json!({ "url": "the page" })
            }
            "/api/models/ann/reach/preupload/main" => {
                let regular = |file: &Value| json!({ "path": file["path"], "uploadMode": "regular" });
                json!({ "files": messages[0]["files"].as_array().unwrap().iter().map(regular).collect::<Vec<_>>() })
            }
            "/api/models/ann/reach/commit/main" => {
                for file in messages.iter().filter(|line| line["key"] == "file").map(|line| &line["value"]) {
                    let bytes = BASE64_STANDARD.decode(file["content"].as_str().unwrap()).unwrap();
                    self.0.insert(file["path"].as_str().unwrap().to_owned(), bytes);
                }
                json!({ "commitOid": "abc123" })
            }
            _ => panic!("{path}"),
        }
    }
}

/// Runs `saccade-lab` with the stand-in at `hub`, and checks that it does not print the token.
pub(crate) fn run_against(hub: &str, desk: &Desk, token: &str, line: &str) -> Finished {
    let mut command = desk.command(&format!("saccade-lab {line}"));
    command.env("HF_ENDPOINT", hub).env("HF_TOKEN", token).env("NO_PROXY", "127.0.0.1");
    let finished = Running::spawn(command.env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN")).finish();
    assert!(!format!("{finished:?}").contains(token), "{finished:?}");
    finished
}

#[test]
fn a_pushed_policy_is_pulled_back_whole_or_not_at_all_and_the_token_stays_secret() {
    let (desk, hub) = (Desk::new(), StandIn::start());
    let run = |line: &str| run_against(&hub, &desk, TOKEN, line);
    let push = "hub push POLICY --repo ann/reach --private --episodes 10 --license mit";
    run_against(&hub, &desk, "hf_wrongOne", push).expect_saying(2, &["ann/reach", "HF_TOKEN"]);
    run("hub pull ann/reach").expect_saying(2, &["no `policy.onnx`"]);
    let pushed = run(push).expect(0);
    assert_eq!(pushed["files"], json!(["policy.onnx", "README.md", "results.json", "replay.mp4"]));

    run("hub pull ann/reach --revision cut").expect_saying(2, &["connection broke"]);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 1);
    run("hub pull ann/reach").expect(0);
    run("hub pull ann/reach").expect_saying(2, &["reach.onnx", "--force"]);
    run("hub pull ann/reach --revision cut --force").expect(2);
    assert!(fs::read(desk.path("reach.onnx")).unwrap() == fs::read(desk.path(POLICY)).unwrap());

    run("hub pull ann/reach --file README.md").expect(0);
    let card = fs::read_to_string(desk.path("README.md")).unwrap();
    let score = format!("| Return | {:.1} ±", pushed["scores"]["mean_return"].as_f64().unwrap());
    for phrase in
        ["---\nlibrary_name: \"saccade\"", "license: \"mit\"", "# A policy for so101-reach", "from simulation", &score]
    {
        assert!(card.contains(phrase), "no {phrase} in {card}");
    }
    run("train --task CartPole-v1 --algo ppo --steps 256").expect(0);
    assert!(desk.holds("CartPole-v1") && !desk.holds(TOKEN));
}

#[test]
fn every_shipped_policy_is_listed_and_can_be_written_out() {
    let desk = Desk::new();
    let listed = desk.run("saccade-lab policies").expect(0);
    let names = listed["policies"].as_array().unwrap().iter().map(|policy| policy["name"].as_str().unwrap());
    let mut names: Vec<String> = names.map(|name| format!("./{name}.onnx")).collect();
    let found = output_of(Command::new("find").args([".", "-name", "*.onnx"]).current_dir(project("models/policies")));
    let mut found: Vec<&str> = found.lines().collect();
    names.sort();
    found.sort_unstable();
    assert_eq!(names, found);

    desk.run("saccade-lab policies so101-reach").expect(0);
    assert!(fs::read(desk.path("so101-reach.onnx")).unwrap() == fs::read(desk.path(POLICY)).unwrap());
    desk.run("saccade-lab policies so101-reach").expect_saying(2, &["already exists"]);
    desk.run("saccade-lab policies so101-raech").expect_saying(2, &["so101-reach"]);
}
