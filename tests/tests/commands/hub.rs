//! `hub push` and `hub pull`, against a mock of the Hub's API on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Exited, POLICY, Process, Workdir, output_of, project};

pub(crate) const TOKEN: &str = "hf_madeUpForThisTest";

/// The repository `ann/reach`. The revision `cut` breaks off half way through a small file.
pub(crate) struct MockHub {
    /// None until it is created.
    is_private: Option<bool>,
    small_files: BTreeMap<String, Vec<u8>>,
    /// Each one's Xet hash and size.
    large_files: BTreeMap<String, (String, u64)>,
    /// The Xet client can keep its chunks in a folder, in place of the Hub's store.
    store: TempDir,
}

impl MockHub {
    /// Returns its address.
    pub(crate) fn start() -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = TempDir::new().unwrap();
        let mut hub = Self { is_private: None, small_files: BTreeMap::new(), large_files: BTreeMap::new(), store };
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
        let file = path.strip_prefix("/ann/reach/resolve/").and_then(|rest| Some(rest.split_once('/')?.1));
        if let Some((hash, size)) = file.and_then(|file| self.large_files.get(file)) {
            assert_eq!(method, "HEAD");
            let headers = format!("x-xet-hash: {hash}\r\nx-linked-size: {size}\r\nconnection: close");
            return write!(stream, "HTTP/1.1 200 \r\n{headers}\r\n\r\n").unwrap();
        }
        let (status, answer) = match file {
            Some(file) => self.small_files.get(file).map_or((404, Vec::new()), |bytes| (200, bytes.clone())),
            // As a careless server might, it repeats what it was sent.
            None if token != format!("Bearer {TOKEN}") => (401, json!({ "error": token }).to_string().into()),
            None if path == "/api/repos/create" && self.is_private.is_some() => (409, b"{}".into()),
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
                self.is_private = messages[0]["private"].as_bool();
                let wanted =
                    json!({ "organization": "ann", "name": "reach", "private": self.is_private, "type": "model" });
                assert_eq!(messages[0], wanted);
                json!({ "url": "the page" })
            }
            "/api/models/ann/reach" => json!({ "id": "ann/reach", "private": self.is_private }),
            "/api/models/ann/reach/preupload/main" => {
                // As a new repository's .gitattributes has it.
                let mode = |file: &Value| {
                    let is_large = [".onnx", ".mp4"].iter().any(|end| file["path"].as_str().unwrap().ends_with(end));
                    json!({ "path": file["path"], "uploadMode": if is_large { "lfs" } else { "regular" } })
                };
                json!({ "files": messages[0]["files"].as_array().unwrap().iter().map(mode).collect::<Vec<_>>() })
            }
            "/ann/reach.git/info/lfs/objects/batch" => json!({ "transfer": "xet" }),
            _ if path.starts_with("/api/models/ann/reach/xet-") => {
                json!({ "accessToken": "for-xet", "exp": u32::MAX, "casUrl": format!("local://{}", self.store.path().display()) })
            }
            "/api/models/ann/reach/commit/main" => {
                for file in messages.iter().filter(|line| line["key"] == "file").map(|line| &line["value"]) {
                    let bytes = BASE64_STANDARD.decode(file["content"].as_str().unwrap()).unwrap();
                    self.small_files.insert(file["path"].as_str().unwrap().to_owned(), bytes);
                }
                for file in messages.iter().filter(|line| line["key"] == "lfsFile").map(|line| &line["value"]) {
                    let stored = (self.xet_hash(file["oid"].as_str().unwrap()), file["size"].as_u64().unwrap());
                    self.large_files.insert(file["path"].as_str().unwrap().to_owned(), stored);
                }
                assert!(self.large_files.contains_key("policy.onnx"));
                json!({ "commitOid": "abc123" })
            }
            _ => panic!("{path}"),
        }
    }

    /// A shard is made of 48-byte records. A file's first starts with its Xet hash, and its last with its SHA-256.
    fn xet_hash(&self, sha256: &str) -> String {
        let hex = |record: &[u8; 48]| -> String {
            record.as_chunks().0[..4].iter().map(|&word| format!("{:016x}", u64::from_le_bytes(word))).collect()
        };
        for shard in fs::read_dir(self.store.path().join("xet/xorbs/shards")).unwrap() {
            let bytes = fs::read(shard.unwrap().path()).unwrap();
            let mut records = bytes.as_chunks::<48>().0.iter().skip(1);
            while let Some(first) = records.next().filter(|first| first[..32] != [0xff; 32]) {
                // Each of its segments has two.
                let segments = u32::from_le_bytes(first[36..40].try_into().unwrap()) as usize;
                if hex(records.nth(2 * segments).unwrap()) == sha256 {
                    return hex(first);
                }
            }
        }
        panic!("{sha256} was committed, but never uploaded");
    }
}

/// Runs `saccade-lab` against the mock at `hub`, and checks that it does not print the token.
pub(crate) fn run_against(hub: &str, dir: &Workdir, token: &str, line: &str) -> Exited {
    let mut command = dir.command(&format!("saccade-lab {line}"));
    command.env("HF_ENDPOINT", hub).env("HF_TOKEN", token).env("NO_PROXY", "127.0.0.1");
    let finished = Process::spawn(command.env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN")).finish();
    assert!(!format!("{finished:?}").contains(token), "{finished:?}");
    finished
}

#[test]
fn a_pushed_policy_is_pulled_back_whole_or_not_at_all_and_the_token_stays_secret() {
    let (dir, hub) = (Workdir::new(), MockHub::start());
    let run = |line: &str| run_against(&hub, &dir, TOKEN, line);
    let push = "hub push POLICY --repo ann/reach --private --episodes 10 --license mit";
    run_against(&hub, &dir, "hf_wrongOne", push).expect_saying(2, &["ann/reach", "HF_TOKEN"]);
    run("hub pull ann/reach").expect_saying(2, &["no `policy.onnx`"]);
    let pushed = run(push).expect(0);
    assert_eq!(pushed["files"], json!(["policy.onnx", "README.md", "results.json", "replay.mp4"]));

    run("hub pull ann/reach --file README.md --revision cut").expect_saying(2, &["connection broke"]);
    assert_eq!(fs::read_dir(dir.path("")).unwrap().count(), 1);
    run("hub pull ann/reach").expect(0);
    run("hub pull ann/reach").expect_saying(2, &["reach.onnx", "--force"]);
    run("hub pull ann/reach --file README.md --revision cut -o reach.onnx --force").expect(2);
    assert!(dir.read("reach.onnx") == dir.read(POLICY));
    run("hub pull ann/reach --file results.json -o reach.onnx --force").expect_saying(0, &["kept as reach.1.onnx"]);

    run("hub pull ann/reach --file README.md").expect(0);
    let card = dir.text("README.md");
    let score = format!("| Return | {:.1} ±", pushed["scores"]["mean_return"].as_f64().unwrap());
    let header = "---\nlibrary_name: \"saccade\"";
    for phrase in [header, "license: \"mit\"", "# A policy for so101-reach", "from simulation", &score] {
        assert!(card.contains(phrase), "no {phrase} in {card}");
    }
    run("train --task CartPole-v1 --algo ppo --steps 256").expect(0);
    assert!(dir.any_file_contains("CartPole-v1") && !dir.any_file_contains(TOKEN));
}

#[test]
fn a_photo_or_a_private_push_never_reaches_a_public_repository_unasked() {
    let dir = Workdir::new();
    image::RgbImage::new(8, 8).save(dir.path("desk.png")).unwrap();
    dir.run("saccade-lab train --task so101-reach --photo desk.png --steps 1 --eval-freq 0 --out mine").expect(0);
    let push = |hub: &str, flags: &str| {
        run_against(hub, &dir, TOKEN, &format!("hub push {flags} --repo ann/reach --episodes 1 --no-video"))
    };
    let hub = MockHub::start();
    push(&hub, "mine").expect_saying(0, &["carries a photo"]);
    push(&hub, "POLICY --private").expect(0);

    let hub = MockHub::start();
    push(&hub, "POLICY").expect(0);
    for flags in ["mine", "POLICY --private"] {
        push(&hub, flags).expect_saying(2, &["ann/reach: exists, and is public"]);
    }
    push(&hub, "mine --public").expect(0);
}

#[test]
fn every_shipped_policy_is_listed_and_can_be_written_out() {
    let dir = Workdir::new();
    let listed = dir.run("saccade-lab policies").expect(0);
    let names = listed["policies"].as_array().unwrap().iter().map(|policy| policy["name"].as_str().unwrap());
    let mut names: Vec<String> = names.map(|name| format!("./{name}.onnx")).collect();
    let found = output_of(Command::new("find").args([".", "-name", "*.onnx"]).current_dir(project("models/policies")));
    let mut found: Vec<&str> = found.lines().collect();
    names.sort();
    found.sort_unstable();
    assert_eq!(names, found);

    dir.run("saccade-lab policies so101-reach").expect(0);
    assert!(dir.read("so101-reach.onnx") == dir.read(POLICY));
    dir.run("saccade-lab policies so101-reach").expect_saying(2, &["already exists"]);
    dir.run("saccade-lab policies so101-raech").expect_saying(2, &["so101-reach"]);
}
