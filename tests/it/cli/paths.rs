//! What is reported for the paths given, and how a run ends.

use std::process::Stdio;

use super::{BOTH, CLIENT, LOOP, NONE, found, lone_loop, project};
use crate::common::{Run, Sandbox};

#[test]
fn a_file_alone_gets_the_findings_of_a_full_run() {
    let project = project();
    assert_eq!(found(&project, ""), BOTH);
    assert_eq!(found(&project, "app.py"), BOTH);
    assert_eq!(found(&project, "./app.py app.py ."), BOTH);
}

#[test]
fn naming_the_client_reports_what_it_breaks_elsewhere() {
    let project = project();
    project.write("other.py", "x = 1\n");
    assert_eq!(found(&project, "--force-exclude clients.py"), BOTH);
    assert_eq!(found(&project, "other.py"), NONE);
    assert_eq!(found(&project, "clients.py --exclude app.py"), NONE);
}

#[test]
fn test_code_is_checked_only_when_asked_for() {
    let project = Sandbox::new(&[("tests/test_app.py", &lone_loop())]);
    for (arguments, count) in [
        ("", 0),
        ("--include-tests", 2),
        ("tests/test_app.py", 2),
        ("tests/test_app.py --force-exclude", 0),
    ] {
        assert_eq!(found(&project, arguments).len(), count, "{arguments}");
    }
    project.write("tests/retrylint.toml", "include-tests = true");
    assert_eq!(
        found(&project, "tests/test_app.py --force-exclude").len(),
        2
    );
}

#[test]
fn standard_input_stands_in_for_a_file_of_the_project() {
    let project = project();
    let check = |arguments: &str, text: &str| {
        let arguments = format!("check --format concise {arguments}");
        Run::of(&mut project.command(&arguments), text)
    };
    assert_eq!(check("--stdin-filename app.py", "x = 1\n").status, 0);
    let run = check("--stdin-filename new.py -", &format!("\u{feff}{LOOP}"));
    assert!(
        run.stdout.starts_with("new.py:7:5: error[nested-retry]"),
        "{run}"
    );
    assert!(check("-", LOOP).stdout.starts_with("<stdin>.py:7:5: error"));
}

#[test]
fn fail_on_decides_the_exit_status() {
    let project = project();
    for (arguments, status) in [
        ("", 1),
        ("--fail-on error", 1),
        ("--fail-on never", 0),
        ("--select missing-jitter", 1),
        ("--select missing-jitter --fail-on error", 0),
    ] {
        assert_eq!(
            project.run(&format!("check {arguments}")).status,
            status,
            "{arguments}"
        );
    }
}

#[test]
fn code_that_cannot_be_read_fails_a_run_with_no_findings() {
    let broken = lone_loop().replace("attempt == 4", "attempt == = 4");
    for (name, bytes) in [
        ("app.py", broken.as_bytes()),
        ("app.py", b"\0\xff\0\x01"),
        ("app.py", b"name = '\xe9'"),
        ("app.ipynb", b"{"),
    ] {
        let project = Sandbox::new(&[("fine.py", "x = 1\n")]);
        project.write(name, bytes);
        for (arguments, status) in [
            ("check", 1),
            ("check --fail-on error", 1),
            ("check --diff", 1),
            ("check --fix", 1),
            ("check --fail-on never", 0),
            ("check --strict", 2),
            ("check fine.py", 0),
            ("check --exclude app.*", 0),
            ("budget", 0),
        ] {
            let run = project.run(arguments);
            assert_eq!(run.status, status, "{arguments} on {bytes:?}\n{run}");
        }
    }
}

#[test]
fn a_syntax_error_that_the_analysis_does_not_need_passes() {
    let project = Sandbox::new(&[("app.py", "def add(a, b):\n    return a + + = b\n")]);
    assert_eq!(project.run("check --strict").status, 0);
}

#[test]
fn a_manifest_that_does_not_parse_is_named() {
    let conflict = "openai==1.0\n<<<<<<< HEAD\n";
    for (name, text) in [
        (
            "pyproject.toml",
            "[project]\ndependencies = ['openai' 'x']\n",
        ),
        ("Pipfile", "[packages]\nopenai ==1\n"),
        ("Pipfile.lock", "{\n]"),
        ("uv.lock", "version = 1\n[[pack"),
        ("poetry.lock", conflict),
        ("requirements.txt", conflict),
        ("Cargo.toml", "[package]\nname = app\n"),
    ] {
        let project = Sandbox::new(&[("app.py", ""), ("src/lib.rs", ""), (name, text)]);
        let run = project.run("check --format json");
        let warning = format!("warning: {name}:2: its library versions were not read: ");
        assert!(run.status == 0 && run.stderr.starts_with(&warning), "{run}");
        assert_eq!(run.json()["problems"][0]["path"], name);
        assert_eq!(project.run("check --strict").status, 2);
    }
    let project = Sandbox::new(&[
        ("app.py", ""),
        ("template/app.py", ""),
        ("template/pyproject.toml", "{{ name }}"),
    ]);
    assert_eq!(project.run("check --strict --exclude template").status, 0);
}

#[test]
fn a_pin_of_boto3_gives_the_version_of_botocore() {
    let app = "import boto3\n\ndef ask():\n    return boto3.client('bedrock-runtime').converse()\n";
    let project = Sandbox::new(&[("app.py", app)]);
    project.write(
        ".venv/Lib/site-packages/botocore-1.45.0.dist-info/METADATA",
        "",
    );
    for (pins, requests) in [
        ("", 3),
        ("boto3==1.35.0", 5),
        ("boto3==1.35.0\nbotocore>=1.30", 5),
        ("boto3<1.40", 5),
        ("boto3==1.43.0\nbotocore==1.44.0", 3),
    ] {
        project.write("requirements.txt", pins);
        let paths = &project.run("budget --on 500 --format json").json()["paths"];
        assert_eq!(paths[0]["requests"], requests, "{pins}");
    }
}

#[test]
fn a_syntax_error_is_shown_and_the_rest_is_checked() {
    let project = project();
    project.write("broken.py", LOOP.replace("attempt == 4", "attempt == = 4"));
    let run = project.run("check --format json");
    assert_eq!(run.status, 1, "{run}");
    assert!(run.stderr.starts_with("error: broken.py:11: "), "{run}");
    assert_eq!(run.json()["problems"][0]["path"], "broken.py");
    assert_eq!(found(&project, ""), BOTH);
    assert_eq!(project.run("check --strict").status, 2);
    assert_eq!(project.run("check --strict app.py").status, 1);
}

#[test]
fn a_file_that_cannot_be_read_spoils_a_strict_run_and_not_the_rest() {
    let project = project();
    project.write("blob.py", b"\0\xff\0\x01");
    let run = project.run("check --format concise --strict --fail-on never");
    assert_eq!((run.status, run.stdout.lines().count()), (2, 2), "{run}");
    assert!(run.stderr.starts_with("error: blob.py"), "{run}");
}

#[test]
fn bad_arguments_are_refused() {
    let project = project();
    for (arguments, message) in [
        ("check gone.py", "gone.py: no such file or folder"),
        (
            "check --select nested-retries",
            "did you mean `nested-retry`?",
        ),
        ("check --exclude [a", "`[a` is not a valid glob"),
        ("check --config gone.toml", "cannot read gone.toml"),
        ("check --max-seconds 0", "a number of seconds above 0"),
        ("check --statistics --format sarif", "a table or JSON"),
        ("check --output-file app.py/out", "cannot write app.py/out"),
        ("check --stdin-filename a.txt", "ends in .py, .ipynb or .rs"),
        ("check - app.py", "standard input is checked alone"),
        (
            "check - --write-baseline",
            "cannot be written from standard input",
        ),
        ("budget --on 200", "a status from 400 to 599"),
        ("rule jitter", "did you mean `missing-jitter`?"),
    ] {
        project.run(arguments).assert_refused(message);
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let project = project();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command("check --quiet");
    let output = command
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let project = Sandbox::example();
    let with = |threads| {
        let mut command = project.command("check --select ALL --format json");
        Run::of(command.env("RAYON_NUM_THREADS", threads), "").to_string()
    };
    assert_eq!(with("1"), with("8"));
}

#[test]
fn verbose_lists_the_layers_that_lead_to_no_known_request() {
    let opaque = LOOP.replace("from clients import client", "from gateway import client");
    let opaque = opaque.replace("openai.APIConnectionError", "ConnectionError");
    let opaque = opaque.replace("chat.completions.create", "call");
    let project = Sandbox::new(&[
        ("clients.py", CLIENT),
        ("app.py", LOOP),
        ("rpc.py", &opaque),
    ]);
    assert_eq!(
        project
            .run("check --verbose --select nested-retry")
            .stderr
            .split(", 1 finding")
            .next(),
        Some(
            "rpc.py:7:5: the retry in `ask` was not followed: what it calls was not followed to a client that the tables know\n\
             checked 3 files: 2 retry layers (1 not followed)"
        )
    );
}

#[test]
fn comments_silence_findings_and_idle_ones_are_reported() {
    let project = project();
    project.replace(
        "app.py",
        "range(5):",
        "range(5):  # retrylint: ignore[nested-retry]",
    );
    project.replace(
        "app.py",
        "** attempt)",
        "** attempt)  # retrylint: ignore[missing-jitter] why",
    );
    assert_eq!(found(&project, ""), NONE);
    assert_eq!(
        found(&project, "--require-reason"),
        [BOTH[0], "app.py unused-suppression"]
    );
    project.replace("clients.py", "OpenAI()", "OpenAI(max_retries=0)");
    assert_eq!(found(&project, ""), ["app.py unused-suppression"]);
    assert_eq!(found(&project, "--ignore nested-retry"), NONE);
}
