//! `--fix`, `--unsafe-fixes` and `--diff`.

mod files;
mod nested;
mod pauses;
mod tries;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::cases;
use crate::common::Sandbox;

const LOOP: &str = "\
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url)  # café
        except requests.ConnectionError:
            if attempt == 3:
                raise
            time.sleep(2**attempt)
";

fn with_jitter(text: &str) -> String {
    (text.replace("import time", "import random\nimport time")).replace(
        "2**attempt",
        "2**attempt + random.SystemRandom().uniform(0, 1)",
    )
}

fn examples(language: &str) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples/fixes")
        .join(language);
    for entry in ignore::Walk::new(&root).map(Result::unwrap) {
        if entry.path().is_file() {
            let inside = entry.path().strip_prefix(&root).unwrap();
            sandbox.write(inside.to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
    }
    sandbox
}

/// A rule's one finding.
fn finding_of(sandbox: &Sandbox, rule: &str) -> Value {
    let report = sandbox
        .run(&format!("check --format json --select {rule}"))
        .json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
    report["findings"][0].clone()
}

fn fix_of(sandbox: &Sandbox, rule: &str) -> Value {
    finding_of(sandbox, rule)["fix"].clone()
}

/// A project of one file: Rust with the stock manifest if it has an `fn`, and otherwise Python.
fn project(app: &str) -> (Sandbox, &'static str) {
    let path = if app.contains("fn ") {
        "src/lib.rs"
    } else {
        "app.py"
    };
    let manifest = include_str!("../../../fixtures/stock-manifest.toml");
    (Sandbox::new(&[(path, app), ("Cargo.toml", manifest)]), path)
}

/// The text after the fixes of one rule.
#[track_caller]
fn fixed(rule: &str, app: &str) -> String {
    let (sandbox, path) = project(app);
    let before = sandbox.run(&format!("check --select {rule}"));
    assert_eq!(before.status, 1, "{rule} should fire on:\n{app}");
    sandbox.run(&format!("check --fix --unsafe-fixes --select {rule}"));
    sandbox.read(path)
}

#[track_caller]
fn assert_refused(rule: &str, app: &str, reason: &str) {
    let finding = finding_of(&project(app).0, rule);
    let said = finding["no_fix"].as_str().unwrap_or_default();
    assert!(
        finding["fix"].is_null() && said.contains(reason),
        "{finding:#}\n{app}"
    );
}

#[test]
fn the_examples_are_fixed_and_a_second_run_changes_nothing() {
    for language in ["python", "rust"] {
        let sandbox = examples(language);
        insta::assert_snapshot!(
            language,
            sandbox.run("check --diff --unsafe-fixes").to_string()
        );
        sandbox.run("check --fix --unsafe-fixes");
        let again = sandbox.run("check --diff --unsafe-fixes");
        assert_eq!((again.status, again.stdout.as_str()), (0, ""));
    }
}

#[test]
fn only_safe_fixes_are_applied_unless_asked() {
    let sandbox = Sandbox::new(&[("app.py", LOOP)]);
    assert_eq!(sandbox.run("check --diff").status, 1);
    assert_eq!(sandbox.read("app.py"), LOOP);
    assert_eq!(sandbox.run("check --fix").status, 1);
    assert_eq!(sandbox.read("app.py"), with_jitter(LOOP));
    assert_eq!(sandbox.run("check --fix --unsafe-fixes").status, 0);
    assert!(
        sandbox
            .read("app.py")
            .contains("get(url, timeout=60)  # café")
    );
}

#[test]
fn fixes_cure_their_findings_bring_no_others_and_settle() {
    let mut all = cases::all();
    all.retain(|case| case.place.0.starts_with("fixtures/rules/"));
    cases::assert_all(&all, |case| {
        let folder = case.write();
        let findings = |report: &Value| report["findings"].as_array().unwrap().clone();
        let before = findings(&case.check(folder.path())?);
        let mut unfixed = before.clone();
        unfixed.retain(|it| it["fix"].is_null());
        if unfixed.len() == before.len() {
            return Ok(Vec::new());
        }
        let report = case.check_with(folder.path(), &[".", "--fix", "--unsafe-fixes"])?;
        let after = findings(&report);
        let mut complaints = Vec::new();
        for finding in &after {
            let alike = |all: &[Value], keys: &[&str]| {
                let is_alike = |it: &&Value| keys.iter().all(|key| it[key] == finding[key]);
                all.iter().filter(is_alike).count()
            };
            let is_new = alike(&after, &["rule"]) > alike(&before, &["rule"]);
            let same = ["rule", "function", "message"];
            let has_stayed = alike(&before, &same) > 0 && alike(&unfixed, &same) == 0;
            if is_new || has_stayed || !finding["fix"].is_null() {
                complaints.push(format!("left: {} {}", finding["rule"], finding["no_fix"]));
            }
        }
        complaints.extend(
            report["problems"]
                .as_array()
                .unwrap()
                .iter()
                .map(Value::to_string),
        );
        Ok(complaints)
    });
}

#[test]
fn a_table_may_hold_keys_that_no_fix_reads() {
    let table = include_str!("../../../rules/libraries/python/requests.toml").replace(
        "[fixes]\n",
        "[fixes]\nerror-text = ['str(error)']\ngive-up = [{ body = '$old or $test' }]\n",
    );
    let config = "tables = ['own.toml']";
    let sandbox = Sandbox::new(&[
        ("app.py", LOOP),
        ("own.toml", &table),
        ("retrylint.toml", config),
    ]);
    assert_eq!(fix_of(&sandbox, "missing-timeout")["safe"], false);
}
