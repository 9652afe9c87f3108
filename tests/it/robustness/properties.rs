//! Rewrites that keep a program's meaning keep its findings and its count of layers.
//! `RETRYLINT_SEED` tries other rewrites.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use fastrand::Rng;
use serde_json::Value;

use super::tokens::tokens;
use super::{files, forwarders, names, rewrites};
use crate::cases::{self, Case, File};
use crate::common::Sandbox;

#[test]
fn comments_change_nothing() {
    assert_kept(rewrites::commented);
}

#[test]
fn layout_changes_nothing() {
    // A call that is wrapped is pointed at by its name, so the place may move within it.
    assert_same(rewrites::reformatted, verdicts);
}

#[test]
fn names_that_carry_no_meaning_change_nothing() {
    assert_kept(names::meaningless);
}

#[test]
fn names_from_the_vocabulary_change_nothing() {
    assert_kept(names::misleading);
}

#[test]
fn forwarders_change_nothing() {
    assert_same(forwarders::added, verdicts);
}

#[test]
fn the_order_of_files_changes_nothing() {
    assert_same(files::reversed, verdicts);
}

#[test]
fn the_way_that_a_file_is_saved_changes_nothing() {
    assert_kept(rewrites::saved_otherwise);
}

#[test]
fn moving_a_client_or_a_helper_to_another_file_changes_nothing() {
    assert_same(files::moved, verdicts);
}

#[test]
fn the_number_of_threads_changes_nothing() {
    // Side by side in one repository, the cases give the threads enough to race for.
    let sandbox = Sandbox::new(&[]);
    for (index, case) in CASES.iter().enumerate() {
        let manifest = include_str!("../../../fixtures/stock-manifest.toml");
        sandbox.write(&format!("case{index}/Cargo.toml"), manifest);
        sandbox.write(&format!("case{index}/requirements.txt"), "");
        for file in &case.files {
            sandbox.write(&format!("case{index}/{}", file.path), &file.text);
        }
    }
    let [one, many] = ["1", "7"].map(|threads| {
        let mut command = sandbox.command("check --isolated --format json");
        let output = command.env("RAYON_NUM_THREADS", threads).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stdout).unwrap()
    });
    assert!(
        one == many,
        "{}",
        similar::TextDiff::from_lines(&one, &many).unified_diff()
    );
}

/// Suppressions are left out: a comment there is meant to matter, and so is its line.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut cases = cases::all();
    cases.retain(|case| {
        !case
            .files
            .iter()
            .any(|file| file.text.contains("retrylint:"))
    });
    cases
});

/// What is said of each case as it is written, which all the properties compare with.
static REPORTS: LazyLock<BTreeMap<(String, usize), OnceLock<Checked>>> = LazyLock::new(|| {
    CASES
        .iter()
        .map(|case| (case.place.clone(), OnceLock::new()))
        .collect()
});

/// The report, and the number of layers.
type Checked = Result<(Value, usize), String>;

fn assert_kept(rewrite: fn(&mut Case, &mut Rng)) {
    assert_same(rewrite, findings);
}

fn assert_same<T: PartialEq + std::fmt::Debug>(
    rewrite: fn(&mut Case, &mut Rng),
    observe: fn(&Case, &Value) -> T,
) {
    let seed: u64 = env::var("RETRYLINT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let changed = AtomicUsize::new(0);
    cases::assert_all(&CASES, |case| {
        // Seeding by the heading keeps a case's rewrite the same when other cases are added.
        let seed =
            (case.name.bytes()).fold(seed, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        let mut rewritten = case.clone();
        rewrite(&mut rewritten, &mut Rng::with_seed(seed));
        if rewritten.files == case.files {
            return Ok(Vec::new());
        }
        changed.fetch_add(1, Ordering::Relaxed);
        let (report, layers) = REPORTS[&case.place]
            .get_or_init(|| checked(case))
            .as_ref()?;
        let before = (observe(case, report), *layers);
        let after =
            checked(&rewritten).map(|(report, layers)| (observe(&rewritten, &report), layers));
        if after.as_ref() == Ok(&before) {
            return Ok(Vec::new());
        }
        let texts =
            (rewritten.files.iter()).map(|file| format!("--- {}\n{}", file.path, file.text));
        Ok([format!("{before:?} became {after:?}")]
            .into_iter()
            .chain(texts)
            .collect())
    });
    let is_idle = changed.into_inner() < CASES.len() / 4;
    assert!(
        !is_idle,
        "the rewrite changes too few cases to show anything"
    );
}

/// Each finding's rule and function, wherever it is.
fn verdicts(_: &Case, report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> = findings
        .map(|it| format!("{} in {}", it["rule"], it["function"]))
        .collect();
    verdicts.sort();
    verdicts
}

fn checked(case: &Case) -> Checked {
    let (report, layers) = case.check_counting(case.write().path())?;
    match report["problems"].get(0) {
        Some(problem) => Err(problem.to_string()),
        None => Ok((report, layers)),
    }
}

/// Each finding's rule, its file, and how many tokens of code come before it.
fn findings(case: &Case, report: &Value) -> Vec<(String, String, usize)> {
    let described = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| {
            let file = case.files.iter().find(|file| finding["path"] == file.path);
            let file = file.unwrap();
            let rule = finding["rule"].as_str().unwrap().to_owned();
            (rule, file.path.clone(), tokens_before(file, finding))
        });
    described.collect()
}

fn tokens_before(file: &File, finding: &Value) -> usize {
    let text = file
        .text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n");
    let text = text.replace('\r', "\n");
    let before = |key: &str| usize::try_from(finding[key].as_u64().unwrap()).unwrap() - 1;
    let lines = text.split_inclusive('\n').take(before("line"));
    let line_start: usize = lines.map(str::len).sum();
    let (column, _) = text[line_start..]
        .char_indices()
        .nth(before("column"))
        .unwrap();
    let tokens = tokens(&text, rewrites::is_rust(file)).into_iter();
    tokens
        .filter(|token| token.is_code() && token.start < line_start + column)
        .count()
}
