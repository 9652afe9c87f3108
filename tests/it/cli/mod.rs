//! The command line, as a user meets it.

mod baseline;
mod budget;
mod config;
mod explain;
mod formats;
mod outage;
mod paths;
mod since;

use crate::common::Sandbox;

const CLIENT: &str = "from openai import OpenAI\n\nclient = OpenAI()\n";

/// Five tries around the client in `clients.py`. The loop is on line 7.
const LOOP: &str = "\
import time
import openai
from clients import client


def ask(text):
    for attempt in range(5):
        try:
            return client.chat.completions.create(model='m', messages=[text])
        except openai.APIConnectionError:
            if attempt == 4:
                raise
            time.sleep(2 ** attempt)
";

/// What `LOOP` gives in `app.py`.
const BOTH: [&str; 2] = ["app.py nested-retry", "app.py missing-jitter"];

const NONE: [&str; 0] = [];

fn project() -> Sandbox {
    Sandbox::new(&[("clients.py", CLIENT), ("app.py", LOOP)])
}

/// `LOOP` with a client of its own.
fn lone_loop() -> String {
    LOOP.replace("from clients import client", "client = openai.OpenAI()")
}

/// The path and rule of each finding of `check`.
#[track_caller]
fn found(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let run = sandbox.run(&format!("check --format json {arguments}"));
    assert_ne!(run.status, 2, "{run}");
    let document = run.json();
    let findings = document["findings"].as_array().unwrap().iter();
    findings
        .map(|it| {
            ["path", "rule"]
                .map(|key| it[key].as_str().unwrap())
                .join(" ")
        })
        .collect()
}
