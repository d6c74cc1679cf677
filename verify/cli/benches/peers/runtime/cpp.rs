//! Builds and drives the peers that are written in C++.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use super::Mode;
use super::graphs::Dag;

const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/peers");

/// Set `CPATH` if Taskflow's headers are not on the default include path.
pub fn build_peers() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/runtime/peers.cpp");
    let flags = ["-std=c++20", "-O3", "-DNDEBUG", "-pthread", source, "-ltbb", "-o", PROGRAM];
    let is_built = Command::new("c++").args(flags).status().is_ok_and(|status| status.success());
    assert!(is_built, "needs a C++ compiler, Taskflow and oneTBB: see docs/performance.md");
}

/// The peers' program, with one graph loaded.
pub struct Peers(Child, BufReader<ChildStdout>);

impl Peers {
    pub fn start(dag: &Dag) -> Self {
        let mut child =
            Command::new(PROGRAM).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut numbers = vec![dag.producers.len() as u32];
        for list in &dag.producers {
            numbers.push(list.len() as u32);
            numbers.extend(list);
        }
        let text: String = numbers.iter().map(|number| format!("{number} ")).collect();
        child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        let responses = BufReader::new(child.stdout.take().unwrap());
        Self(child, responses)
    }

    pub fn time_runs(&mut self, peer: &str, mode: Mode, run_count: u32) -> Duration {
        writeln!(self.0.stdin.as_mut().unwrap(), "{peer} {mode} {run_count}").unwrap();
        let mut response = String::new();
        self.1.read_line(&mut response).unwrap();
        Duration::from_nanos(response.trim().parse().expect("the peer prints an integer"))
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
