//! Accepting today's findings, and failing on tomorrow's.

use std::fs;

use super::{BOTH, LOOP, NONE, found, project};
use crate::common::Sandbox;

const FILE: &str = "retrylint-baseline.json";

/// Users have this committed, so every later release must read it.
const VERSION_1: &str = r#"{
  "version": 1,
  "findings": [
    {"path":"app.py","function":"ask","rule":"missing-jitter"},
    {"path":"app.py","function":"ask","rule":"nested-retry","requests":15}
  ]
}
"#;

/// Its shapes must stay what they are in every later release.
const VERSION_2: &str = r#"{
  "version": 2,
  "findings": [
    {"path":"app.py","function":"ask","rule":"missing-jitter","requests":15,"shape":"6fb33c9b58b8e4b7"},
    {"path":"app.py","function":"ask","rule":"nested-retry","requests":15,"shape":"6fb33c9b58b8e4b7"}
  ]
}
"#;

#[test]
fn a_written_baseline_turns_the_gate_green() {
    let project = project();
    let run = project.run("check --write-baseline");
    assert_eq!((run.status, run.stdout.as_str()), (0, ""), "{run}");
    assert_eq!(project.read(FILE), VERSION_2);
    let run = project.run("check");
    assert_eq!(run.status, 0);
    assert!(run.stderr.ends_with(", 2 more in the baseline\n"), "{run}");
    assert_eq!(found(&project, "clients.py"), NONE);
    assert_eq!(found(&project, "--no-baseline"), BOTH);
    assert_eq!(found(&project, "--isolated"), BOTH);
}

#[test]
fn an_entry_survives_moved_lines_and_a_smaller_count() {
    let project = project();
    project.write(FILE, format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")));
    project.replace("app.py", "def ask", "LIMIT = 3\n\n\ndef ask");
    project.replace("clients.py", "OpenAI()", "OpenAI(max_retries=1)");
    assert_eq!(found(&project, ""), NONE);
}

#[test]
fn an_entry_stops_covering_a_count_that_grows() {
    let project = project();
    project.write(FILE, VERSION_1);
    project.replace("clients.py", "OpenAI()", "OpenAI(max_retries=3)");
    assert_eq!(found(&project, ""), [BOTH[0]]);
}

#[test]
fn an_entry_covers_one_finding_in_one_function() {
    let project = project();
    project.write(FILE, VERSION_1);
    let (_, body) = LOOP.split_once("def ask(text):\n").unwrap();
    let first = body.replace("return ", "draft = ");
    let first = first.replace("[text])\n", "[text])\n            break\n");
    project.replace("app.py", body, &format!("{first}{body}"));
    assert_eq!(found(&project, ""), BOTH);
}

#[test]
fn growth_shows_under_every_rule() {
    let client =
        "import time, requests\n\ndef fetch(url):\n    for attempt in range(3):\n        try:
            response = requests.get(url)
            response.raise_for_status()
            return response
        except Exception:
            time.sleep(int(response.headers['retry-after']) if response.status_code == 429 else 1)
";
    let fan_out = "import asyncio, openai\nclient = openai.AsyncOpenAI()\n\nasync def ask():
    await asyncio.gather(*[client.responses.create(input=n) for n in range(30)])
";
    let project = Sandbox::new(&[("app.py", client), ("many.py", fan_out)]);
    let before = found(&project, "");
    for rule in [
        "missing-timeout",
        "fragile-header-parse",
        "unbounded-fanout",
    ] {
        assert!(before.iter().any(|it| it.ends_with(rule)), "{before:?}");
    }
    project.run("check --write-baseline");
    assert_eq!(found(&project, ""), NONE);
    project.replace("app.py", "range(3)", "range(3000)");
    project.replace("many.py", "range(30)", "range(60)");
    assert_eq!(found(&project, ""), before);
    let run = project.run("check");
    let note = "the baseline accepts a request count of 3, and it is now 3000";
    assert!(
        run.stdout.contains(note) && !run.stderr.contains("stale"),
        "{run}"
    );
}

#[test]
fn a_version_1_entry_without_a_count_covers_any() {
    let project = project();
    project.write(FILE, VERSION_1);
    project.replace(
        "app.py",
        "for attempt in range(5)",
        "for attempt in itertools.count()",
    );
    project.replace("app.py", "import time", "import itertools, time");
    project.replace("app.py", "attempt == 4", "False");
    assert_eq!(
        found(&project, "--select missing-jitter --no-baseline"),
        [BOTH[1]]
    );
    assert_eq!(found(&project, "--select missing-jitter"), NONE);
}

#[test]
fn an_entry_follows_a_moved_file_or_a_renamed_function() {
    let renamed = LOOP.replace("ask", "query").replace("text", "prompt");
    let edited = LOOP.replace("raise", "print('giving up'); raise");
    for (path, text, baselines) in [
        ("app.py", &*renamed, &[VERSION_1, VERSION_2][..]),
        ("lib/chat.py", LOOP, &[VERSION_1, VERSION_2]),
        ("lib/app.py", &edited, &[VERSION_1, VERSION_2]),
        ("lib/chat.py", &renamed, &[VERSION_2]),
    ] {
        for baseline in baselines {
            let project = project();
            project.write(FILE, baseline);
            fs::remove_file(project.path("app.py")).unwrap();
            project.write(path, text);
            let run = project.run("check");
            assert!(run.status == 0 && !run.stderr.contains("stale"), "{run}");
            assert_eq!(found(&project, path), NONE);
            project.replace(path, "range(5)", "range(9)");
            project.replace(path, "== 4", "== 8");
            assert!(found(&project, "").contains(&format!("{path} nested-retry")));
        }
    }
}

#[test]
fn an_entry_does_not_pass_to_a_copy_or_to_other_code() {
    let project = project();
    project.write(FILE, VERSION_2);
    project.write("copy.py", LOOP);
    let copied = ["copy.py nested-retry", "copy.py missing-jitter"];
    assert_eq!(found(&project, ""), copied);
    assert_eq!(found(&project, "copy.py"), copied);
    // The original is mended, and its entries are stale.
    project.write("app.py", "def ask(text):\n    return text\n");
    assert_eq!(found(&project, ""), copied);
    // It has moved, but only once.
    fs::rename(project.path("app.py"), project.path("other.py")).unwrap();
    project.write("other.py", LOOP);
    assert_eq!(found(&project, "").len(), 2);
    fs::remove_file(project.path("other.py")).unwrap();
    project.replace("copy.py", "raise", "print('giving up'); raise");
    assert_eq!(found(&project, ""), copied);
}

#[test]
fn stale_entries_are_mentioned_where_the_run_shows_them() {
    let project = project();
    project.write(FILE, VERSION_1);
    project.replace("clients.py", "OpenAI()", "OpenAI(max_retries=0)");
    let run = project.run("check --verbose");
    let expected = "warning: retrylint-baseline.json: 1 entry is stale, and would let a mended fault \
                    back in; run `--write-baseline`\n  app.py: nested-retry in `ask`\n";
    assert!(run.status == 0 && run.stderr.starts_with(expected), "{run}");
    for arguments in ["check clients.py", "check --select missing-jitter"] {
        assert!(!project.run(arguments).stderr.contains("stale"));
    }
    fs::remove_file(project.path("app.py")).unwrap();
    assert!(project.run("check").stderr.contains("2 entries are stale"));
}

#[test]
fn rewriting_drops_only_the_entries_that_the_run_shows_to_be_stale() {
    let project = project();
    project.write("retrylint.toml", "baseline = 'ci/known.json'");
    for name in ["kept.py", "gone.py", "broken.py"] {
        project.write(name, LOOP);
    }
    let write = |arguments: &str| {
        let run = project.run(&format!("check --quiet --write-baseline {arguments}"));
        run.stderr
            .lines()
            .last()
            .unwrap()
            .replace("wrote ci/known.json: ", "")
    };
    assert_eq!(write(""), "8 findings (8 added, 0 dropped)");
    assert!(
        project
            .read("ci/known.json")
            .contains(r#""path":"../app.py""#)
    );

    fs::remove_file(project.path("gone.py")).unwrap();
    project.write("app.py", "");
    project.replace("broken.py", "== 4", "== = 4");
    assert_eq!(write("kept.py"), "6 findings (0 added, 2 dropped)");
    assert_eq!(
        write("--select nested-retry"),
        "5 findings (0 added, 1 dropped)"
    );
    assert_eq!(write(""), "4 findings (0 added, 1 dropped)");
    assert_eq!(fs::read_dir(project.path("ci")).unwrap().count(), 1);
}

#[test]
fn an_incomplete_run_writes_nothing() {
    let project = project();
    project.write("blob.py", b"\0\xff\0\x01");
    project
        .run("check --strict --write-baseline")
        .assert_refused("the baseline was not written");
    assert!(!project.path(FILE).exists());
}

#[test]
fn a_baseline_that_cannot_be_read_is_never_taken_for_an_empty_one() {
    let project = project();
    project
        .run("check --baseline gone.json")
        .assert_refused("gone.json does not exist");
    for (text, message) in [
        (String::new(), "1: the baseline is damaged"),
        (VERSION_1[..70].to_owned(), "4: the baseline is damaged"),
        (
            VERSION_1.replace("15", "\"many\""),
            "5: the baseline is damaged: `requests` must be",
        ),
        (
            VERSION_1.replace("  ]", "<<<<<<< HEAD\n]"),
            "6: the baseline is damaged: it holds a merge",
        ),
        (
            VERSION_1.replace(": 1,", ": 3,"),
            "2: the baseline has version 3",
        ),
    ] {
        project.write(FILE, &text);
        for arguments in ["check", "check --write-baseline"] {
            project
                .run(arguments)
                .assert_refused(&format!("{FILE}:{message}"));
        }
        assert_eq!(project.read(FILE), text);
    }
}
