//! Absurd input is checked or refused by name, under a cap on memory and CPU time, and harms no other file.

#![cfg(unix)]

use std::fs::File;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Run, Sandbox};

const DEEP: usize = 50_000;

/// `SETUP` runs before the loop and `HANDLER` after each failure.
const PYTHON: &str = "import time, requests
TOP
def fetch(url, x):
    SETUP
    for attempt in range(5):
        try:
            return requests.get(url, timeout=5)
        except Exception as error:
            HANDLER
            time.sleep(1)
";
const RUST: &str = "TOP
pub fn fetch(url: &str, x: u32) -> Option<reqwest::blocking::Response> {
    SETUP
    for attempt in 0..5 {
        match reqwest::blocking::get(url) {
            Ok(response) => return Some(response),
            Err(error) => { HANDLER }
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    None
}
";

#[test]
fn code_that_nests_too_deeply_is_refused() {
    for (open, close) in [
        ("(", ")"),
        ("[", ""),
        ("not ", ""),
        ("-", ""),
        ("lambda: ", ""),
        ("", ".f()"),
        ("list[", "]"),
    ] {
        let setup = format!("y = {}x{}", open.repeat(DEEP), close.repeat(DEEP));
        assert_refused("bad.py", &python("", &setup, ""), "levels deep");
    }
    for (open, close) in [
        ("(", ")"),
        ("!", ""),
        ("|| ", ""),
        ("", "?"),
        ("f::<", ">"),
        ("if x {} else ", ""),
    ] {
        let setup = format!("let y = {}x{};", open.repeat(DEEP), close.repeat(DEEP));
        assert_refused("src/lib.rs", &rust("", &setup, ""), "nested too deeply");
    }
}

#[test]
fn a_sum_as_long_as_generated_code_has_is_followed() {
    assert_checked(
        "bad.py",
        &python("", &format!("y = {}1", "x + ".repeat(2900)), ""),
    );
}

#[test]
fn deep_expressions_that_call_each_other_do_not_overflow_the_stack() {
    let helpers = numbered(12, |n| {
        format!("def d{n}(x): return d{}(x){}\n", n + 1, " + 1".repeat(2900))
    });
    check_beside_a_sound_file("bad.py", &python(&helpers, "", "time.sleep(d0(x))"));
}

#[test]
fn a_function_too_long_to_follow_is_counted() {
    let handler = numbered(20_000, |n| format!("x.note({n})\n"));
    let functions = numbered(12_000, |n| format!("def inner{n}(): pass\n"));
    for setup in [handler, functions] {
        let report = check_beside_a_sound_file("bad.py", &python("", &setup, ""));
        assert!(names(&report, "findings", "bad.py") || names(&report, "unfollowed", "bad.py"));
    }
}

#[test]
fn four_hundred_branches_are_followed_or_counted() {
    let chain = numbered(400, |n| format!("elif 'word {n}' in str(error): x = {n}\n"));
    let separate = numbered(400, |n| {
        format!("if x.test{n}():\n    v{n} = {n}; time.sleep({n})\n")
    });
    let arms = numbered(400, |n| format!("{n} => note{n}(),\n"));
    for (path, text) in [
        ("bad.py", python("", "", &format!("if x: pass\n{chain}"))),
        ("bad.py", python("", "", &separate)),
        (
            "src/lib.rs",
            rust("", "", &format!("match x {{ {arms} _ => {{}} }}")),
        ),
    ] {
        let report = check_beside_a_sound_file(path, &text);
        assert!(names(&report, "findings", path) || names(&report, "unfollowed", path));
    }
}

#[test]
fn huge_numbers_are_not_worked_out() {
    for count in ["10**18", "9**9**9"] {
        let setup =
            format!("y = list(range({count})), [0] * {count}, 'a' * {count}, 1 << {count}, 1 // 0");
        assert_checked(
            "bad.py",
            &python("", &setup, "").replace("range(5)", &format!("range({count})")),
        );
    }
    let setup =
        "let y = (vec![0; 1 << 60], \"é\".repeat(1 << 60), 9u64.pow(9u32.pow(9)), &\"é\"[1..]);";
    assert_checked(
        "src/lib.rs",
        &rust("", setup, "").replace("0..5", "0..u64::MAX"),
    );
}

#[test]
fn values_that_double_do_not_fill_the_memory() {
    for (first, step) in [
        ("[1]", "y = y + y"),
        ("[1]", "y += y"),
        ("[1]", "y = [*y, *y]"),
        ("[1]", "y.extend(y)"),
        ("[]", "y.append(y)"),
        ("'aa'", "y = f'{y}{y}'"),
        ("'aa'", "y = y.replace('a', y)"),
        (
            "z = (1,)",
            "y, z = (y, y, y, y, y, y, y, y), (z, z, z, z, z, z, z, z)",
        ),
    ] {
        let setup = format!("y = {first}\n{}url = y", format!("{step}\n").repeat(60));
        assert_checked(
            "bad.py",
            &python("", &setup, "print(y == z, f'{y}{error}')"),
        );
    }
    let wide = format!("url = [{}]\n", "url, ".repeat(1000)).repeat(6);
    assert_checked("bad.py", &python("", &wide, ""));
    let table = numbered(DEEP, |n| format!("'key {n}': {n},"));
    assert_checked(
        "bad.py",
        &python(&format!("TABLE = {{{table}}}"), "", "print(TABLE[x])"),
    );
}

#[test]
fn cycles_and_long_chains_end() {
    let diamonds = numbered(60, |n| {
        format!(
            "class B{n}(A{n}): pass\nclass C{n}(A{n}): pass\nclass A{}(B{n}, C{n}): pass\n",
            n + 1
        )
    });
    let calls = numbered(5000, |n| {
        format!(
            "def delay{n}(n): return delay{0}(n) + delay{0}(n + 1)\n",
            n + 1
        )
    });
    for (top, handler) in [
        (
            "class A(B): pass\nclass B(A): pass",
            "isinstance(error, A) or A().f()",
        ),
        ("from bad import A, B\nfrom bad import *", "A(B, C)"),
        ("A = B\nB = A", "A.f(error)"),
        (&diamonds, "isinstance(A60(), KeyError) or A60().f()"),
        (&calls, "x = delay0(attempt)"),
    ] {
        assert_checked("bad.py", &python(top, "", handler));
    }
    let top = "type A = B; type B = A; const X: u64 = Y; const Y: u64 = X;
        #[derive(Default)] struct D { a: D, b: D, c: D, d: D, e: D, f: D }
        mod a { pub use super::b::*; } mod b { pub use super::a::*; } use a::*;
        #[path = \"lib.rs\"] mod again;";
    assert_checked(
        "src/lib.rs",
        &rust(top, "let y: A = A::new(D::default(), X, nowhere());", ""),
    );
}

#[test]
fn a_long_run_of_suppressions_is_read_once() {
    let comments = "# retrylint: ignore[missing-timeout]\n".repeat(DEEP);
    assert_checked("bad.py", &python(&comments, "", ""));
}

#[test]
fn what_is_not_a_source_file_is_refused() {
    let sandbox = Sandbox::new(&[("good.py", &python("", "", ""))]);
    sandbox.write("binary.py", b"\x7fELF\0\0");
    sandbox.write("deep.ipynb", "[".repeat(DEEP));
    sandbox.write("pyproject.toml", "[project]\n");
    let large = File::create(sandbox.path("large.py")).unwrap();
    large.set_len((32 << 20) + 1).unwrap();
    symlink("circle.py", sandbox.path("circle.py")).unwrap();
    symlink(".", sandbox.path("again")).unwrap();
    let pipes = [
        "pipe.py",
        "requirements.txt",
        "retrylint.toml",
        ".gitignore",
    ]
    .map(|name| sandbox.path(name));
    assert!(
        Command::new("mkfifo")
            .args(pipes)
            .status()
            .unwrap()
            .success()
    );

    let report = check_under_caps(&sandbox);
    assert!(names(&report, "findings", "good.py"));
    for name in [
        "binary.py",
        "deep.ipynb",
        "large.py",
        "circle.py",
        "pipe.py",
    ] {
        assert!(names(&report, "problems", name), "{name}: {report}");
    }
}

#[test]
#[cfg(debug_assertions)]
fn an_internal_fault_costs_one_function_and_fails_the_run() {
    let sound = python("", "", "");
    let sandbox = Sandbox::new(&[("app.py", &(sound.replace("fetch", "lost") + &sound))]);
    let mut command = sandbox.command("check --select missing-jitter --format json");
    let run = Run::of(command.env("RETRYLINT_FAULT_IN", "lost"), "");
    assert!(run.status == 2 && !run.stderr.contains("panicked"), "{run}");
    let report = run.json();
    let each = |list: &str, key: &str| {
        Value::from_iter(
            report[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it[key].clone()),
        )
    };
    assert_eq!(each("findings", "function"), json!(["fetch"]));
    assert_eq!(each("problems", "path"), json!(["app.py"]));
    assert!(
        run.stdout
            .contains("internal fault, so `lost` was not checked"),
        "{run}"
    );
}

fn python(top: &str, setup: &str, handler: &str) -> String {
    let indented = |text: &str, width| text.replace('\n', &format!("\n{}", " ".repeat(width)));
    let text = PYTHON
        .replace("TOP", top)
        .replace("SETUP", &indented(setup, 4));
    text.replace("HANDLER", &indented(handler, 12))
}

fn rust(top: &str, setup: &str, handler: &str) -> String {
    RUST.replace("TOP", top)
        .replace("SETUP", setup)
        .replace("HANDLER", handler)
}

fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[track_caller]
fn assert_refused(path: &str, text: &str, cause: &str) {
    let report = check_beside_a_sound_file(path, text);
    let is_named =
        names(&report, "problems", path) && report["problems"].to_string().contains(cause);
    assert!(is_named, "{text:.200}\n{report}");
}

#[track_caller]
fn assert_checked(path: &str, text: &str) {
    let report = check_beside_a_sound_file(path, text);
    let is_checked = names(&report, "findings", path) && report["problems"] == json!([]);
    assert!(is_checked, "{text:.200}\n{report}");
}

#[track_caller]
fn check_beside_a_sound_file(path: &str, text: &str) -> Value {
    let manifest = "[package]\nname = \"app\"\n[dependencies]\nreqwest = \"0.12\"\n";
    let sandbox = Sandbox::new(&[
        ("good.py", &python("", "", "")),
        ("Cargo.toml", manifest),
        (path, text),
    ]);
    let report = check_under_caps(&sandbox);
    assert!(names(&report, "findings", "good.py"), "{report}");
    report
}

/// The caps are far above what a debug build needs. They stop a runaway, and do not measure speed.
/// The threads are those of a large build server, whose stacks would not all fit.
#[track_caller]
fn check_under_caps(sandbox: &Sandbox) -> Value {
    let script =
        "ulimit -v 2097152; ulimit -t 60; exec \"$0\" check --select missing-jitter --format json";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_retrylint")]);
    let output = command
        .current_dir(sandbox.path(""))
        .env("RAYON_NUM_THREADS", "64")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}: {stderr}",
        output.status
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn names(report: &Value, list: &str, path: &str) -> bool {
    report[list]
        .as_array()
        .unwrap()
        .iter()
        .any(|it| it["path"] == path)
}
