//! Accepting today's findings, and failing on tomorrow's.

use std::fs;

use super::{BOTH, LOOP, NONE, found, project};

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

#[test]
fn a_written_baseline_turns_the_gate_green() {
    let project = project();
    let run = project.run("check --write-baseline");
    assert_eq!((run.status, run.stdout.as_str()), (0, ""), "{run}");
    assert_eq!(project.read(FILE), VERSION_1);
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
    project.write("app.py", LOOP.replace("ask", "renamed"));
    assert_eq!(found(&project, ""), BOTH);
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
            VERSION_1.replace(": 1,", ": 2,"),
            "2: the baseline has version 2",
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
