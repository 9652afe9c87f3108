//! The cases in `accuracy/`, whose answers come from real runs and from public bug reports.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cases::{self, Case, File};

#[test]
fn python_request_counts_are_those_measured() {
    assert_measured("measured-python", "requirements.txt", |suite, name| {
        files(&suite.join(name))
    });
}

#[test]
fn rust_request_counts_are_those_measured() {
    assert_measured("measured-rust", "Cargo.toml", |suite, name| {
        vec![file("src/main.rs", &suite.join("src/bin").join(name))]
    });
}

#[test]
fn reported_bugs_are_caught_before_their_fix() {
    cases::assert_all(&reports("bad"), |case| {
        let bug = json(&cases::root().join(&case.place.0));
        let is_in_bug = |place: &Value| {
            let lines = bug["line"].as_u64()..=bug["end_line"].as_u64();
            place["path"] == bug["path"] && lines.contains(&place["line"].as_u64())
        };
        // A helper and its use are one story, so either may be the finding's main location.
        let is_caught = findings(case)?.iter().any(|finding| {
            is_in_bug(finding) || finding["related"].as_array().unwrap().iter().any(is_in_bug)
        });
        Ok(Vec::from_iter((!is_caught).then(|| {
            format!("missed at {}:{}", bug["path"], bug["line"])
        })))
    });
}

#[test]
fn reported_bugs_are_quiet_after_their_fix() {
    cases::assert_all(&reports("good"), |case| {
        let complaint = |finding: &Value| format!("still reported: {}", finding["message"]);
        Ok(findings(case)?.iter().map(complaint).collect())
    });
}

fn assert_measured(suite: &str, manifest: &str, program: fn(&Path, &str) -> Vec<File>) {
    let suite = folder(suite);
    let answers = suite.join("measured.json");
    let mut programs = Vec::new();
    for (name, counts) in json(&answers).as_object().unwrap() {
        let mut files = program(&suite, name);
        files.push(file(manifest, &suite.join(manifest)));
        programs.push(Case {
            place: (cases::relative(&answers, cases::root()), 1),
            name: name.clone(),
            files,
            requests: counts.as_object().unwrap().clone().into_iter().collect(),
            ..Case::default()
        });
    }
    assert!(!programs.is_empty());
    cases::assert_all(&programs, |case| case.wrong_counts(case.write().path()));
}

/// One side, `bad` or `good`, of every report.
fn reports(side: &str) -> Vec<Case> {
    let reports: Vec<Case> = cases::files_under(&folder("reports"))
        .iter()
        .filter(|path| path.ends_with("case.json"))
        .map(|path| Case {
            place: (cases::relative(path, cases::root()), 1),
            name: side.to_owned(),
            files: files(&path.with_file_name(side)),
            rules: vec![json(path)["rule"].as_str().unwrap().to_owned()],
            ..Case::default()
        })
        .collect();
    assert!(!reports.is_empty());
    reports
}

fn findings(case: &Case) -> Result<Vec<Value>, String> {
    let report = case.check(case.write().path())?;
    Ok(report["findings"].as_array().unwrap().clone())
}

fn folder(suite: &str) -> PathBuf {
    cases::root().join("accuracy/cases").join(suite)
}

fn files(folder: &Path) -> Vec<File> {
    let paths = cases::files_under(folder);
    paths
        .iter()
        .map(|path| file(&cases::relative(path, folder), path))
        .collect()
}

fn file(name: &str, path: &Path) -> File {
    File::new(name, &fs::read_to_string(path).unwrap())
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}
