//! A seeded mutation fuzzer for the parsers and the simulation, which starts from the fixtures.
//!
//! Each target tries a fixed number of inputs, or goes on for `RETRYLINT_FUZZ_SECONDS`.
//! `RETRYLINT_SEED` gives other inputs. A timed run that aborts leaves its input in the temporary
//! folder, as `retrylint-fuzz-*`.

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use tempfile::{NamedTempFile, TempDir};

use crate::analysis::{Analysis, Progress, STACK_BYTES, guarded};
use crate::classify::{Response, classify};
use crate::cli::classify::curl;
use crate::config::{Configs, Options, Source};
use crate::driver::Question;
use crate::frontend::outline::{DefId, Lowered};
use crate::project::{FileId, Language};
use crate::tables::Tables;
use crate::workspace::Workspace;
use crate::{fix, suppression};

#[test]
fn outlines_lie_inside_the_text() {
    let (_folder, mut analysis) = analysis();
    fuzz(sources(), 2000, Damage::Any, move |language, input| {
        let file = set_text(&mut analysis, language, input);
        let program = &analysis.program;
        for def in &program.outline(file).defs {
            assert!(
                program
                    .text(file)
                    .get(def.start as usize..def.end as usize)
                    .is_some()
            );
        }
    });
}

#[test]
fn every_definition_is_lowered_or_refused() {
    let (_folder, mut analysis) = analysis();
    fuzz(sources(), 500, Damage::Any, move |language, input| {
        let file = set_text(&mut analysis, language, input);
        let program = &analysis.program;
        for (_, index) in program.outline(file).defs.iter().zip(0..) {
            if let Lowered::Broken(error) = program.lowered(DefId { file, index }) {
                assert!(error.offset as usize <= program.text(file).len());
            }
        }
    });
}

#[test]
fn the_simulation_ends_without_a_fault() {
    let (_folder, mut analysis) = analysis();
    fuzz(
        sources(),
        200,
        Damage::KeepsSyntax,
        move |language, input| {
            set_text(&mut analysis, language, input);
            analysis.examine(&Progress::default());
            let mut report = analysis.report();
            fix::attach(&analysis, &mut report);
            assert!(report.problems.iter().all(|problem| !problem.is_fatal));
            for finding in &report.findings {
                let edits = finding.fix.iter().flat_map(|fix| &fix.edits);
                for span in edits.map(|edit| edit.span).chain([finding.span]) {
                    let text = analysis.program.text(span.file);
                    assert!(text.get(span.start as usize..span.end as usize).is_some());
                }
            }
        },
    );
}

#[test]
fn any_response_gets_a_verdict() {
    let tables = Tables::built_in();
    fuzz(responses(), 2000, Damage::Any, move |(), input| {
        let Ok((status, headers, body)) = curl::parse(input) else {
            return;
        };
        let response = Response::new(status, &headers, body);
        let named = tables
            .provider_names()
            .filter_map(|name| tables.provider(name));
        for provider in named.chain([tables.provider_of_response(&response)]) {
            let verdict = classify(provider, &response);
            assert!(verdict.retry() || verdict.wait.is_none());
        }
    });
}

#[test]
fn removing_a_suppression_cuts_whole_characters() {
    let mut seeds = sources();
    for (language, text) in &mut seeds {
        let marker = if *language == Language::Rust {
            "//"
        } else {
            "#"
        };
        *text = text.replace(
            "expect:",
            &format!("retrylint: ignore[missing-jitter] why {marker}"),
        );
    }
    seeds.retain(|(_, text)| text.contains("retrylint:"));
    fuzz(seeds, 2000, Damage::Any, |language, input| {
        let text = &*String::from_utf8_lossy(input);
        let context = suppression::Context {
            file: FileId(0),
            text,
            language,
            requires_reason: input.len() % 2 == 0,
            is_enabled: &|_| true,
            was_checked: &|_| true,
        };
        let mut findings = Vec::new();
        suppression::apply(&context, &mut findings);
        for edit in findings
            .iter()
            .flat_map(|it| &it.fix)
            .flat_map(|fix| &fix.edits)
        {
            let removed = &text[edit.span.start as usize..edit.span.end as usize];
            assert!(removed.to_lowercase().contains("retrylint"));
        }
    });
}

/// An input that takes this long has hung, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
enum Damage {
    Any,
    /// Most of the inputs still parse, and so get as far as being run.
    KeepsSyntax,
}

/// Fails with the first input on which `target` panics or hangs.
fn fuzz<Kind: Copy + PartialEq + Send + 'static>(
    seeds: Vec<(Kind, String)>,
    count: u64,
    damage: Damage,
    mut target: impl FnMut(Kind, &[u8]) + Send + 'static,
) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let mut random = Rng::with_seed(number("RETRYLINT_SEED").unwrap_or(1));
    let (seconds, start) = (number("RETRYLINT_FUZZ_SECONDS"), Instant::now());
    let goes_on = move |tried| seconds.map_or(tried < count, |it| start.elapsed().as_secs() < it);
    // A stack overflow ends the process with no chance to print its input, so a long run keeps that on disk.
    let mut latest = seconds.map(|_| NamedTempFile::with_prefix("retrylint-fuzz-").unwrap());
    let (announce, announced) = mpsc::channel();
    let run = move || {
        let mut tried = 0;
        while goes_on(tried) {
            let (kind, seed) = random.choice(&seeds).unwrap();
            let others = std::iter::repeat_with(|| random.choice(&seeds).unwrap());
            let (_, donor) = { others }.find(|other| other.0 == *kind).unwrap();
            let mut input = seed.clone().into_bytes();
            for _ in 0..random.u8(1..5) {
                mutate(&mut input, donor.as_bytes(), damage, &mut random);
            }
            if let Some(file) = latest.as_mut().map(NamedTempFile::as_file_mut) {
                file.rewind().and_then(|()| file.write_all(&input)).unwrap();
                file.set_len(input.len() as u64).unwrap();
            }
            announce.send(input.clone()).unwrap();
            guarded(|| target(*kind, &input))?;
            tried += 1;
        }
        Some(tried)
    };
    let worker = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(run)
        .unwrap();
    let mut last = Vec::new();
    loop {
        match announced.recv_timeout(PATIENCE) {
            Ok(input) => last = input,
            Err(RecvTimeoutError::Timeout) => {
                panic!("hung on:\n{}", String::from_utf8_lossy(&last))
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let tried = worker.join().unwrap();
    let tried = tried.unwrap_or_else(|| panic!("failed on:\n{}", String::from_utf8_lossy(&last)));
    println!("tried {tried} inputs in {:.0?}", start.elapsed());
}

const MARKS: &[&str] = &[
    "(", ")", "[", "]", "{", "}", "<", ">", "\"", "'", "\"\"\"", "f\"{", "r#\"", "\\", "\\\n", "#",
    "//", "/*", "*/", "@", ":", "::", ";", ",", ".", "=", "!", "*", "|", "\n", "\r", "\r\n", "\t",
    "    ", "\x0c", "\0", "é", "😀", "\u{a0}", "\u{2028}", "\u{feff}", "\\u", "\\x", "data: ",
    "\n\n",
];
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "2",
    "64",
    "0.5",
    "429",
    "65536",
    "4294967296",
    "18446744073709551615",
    "1e308",
    "1e999",
    "-1e999",
    "1e-320",
    "(0/0)",
    "(1e999-1e999)",
];
const TEXTS: &[&str] = &[
    "",
    "é",
    "😀{",
    "{é}",
    "%é",
    "{0}{9}",
    "https://é",
    "http://",
    "\\u0001",
    "retry-after",
    "İ",
];

fn mutate(input: &mut Vec<u8>, donor: &[u8], damage: Damage, random: &mut Rng) {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let is_in_line = |byte: &u8| *byte != b'\n';
    let is_unquoted = |byte: &u8| !b"\"\n".contains(byte);
    let own = input.clone();
    let source = if random.bool() { &own[..] } else { donor };
    let pick = |list: &[&str], random: &mut Rng| random.choice(list).unwrap().as_bytes().to_vec();
    let at = random.usize(..=own.len());
    let kinds = match damage {
        Damage::Any => 11,
        Damage::KeepsSyntax => 6,
    };
    let (range, new) = match random.u8(..kinds) {
        0 => (
            run(&own, u8::is_ascii_digit, |_| true, random),
            pick(NUMBERS, random),
        ),
        1 | 2 => {
            let is_name = |word: &[u8]| !KEYWORDS.split(' ').any(|it| it.as_bytes() == word);
            let word = source[run(source, is_word, is_name, random)].to_vec();
            (run(&own, is_word, is_name, random), word)
        }
        3 => {
            let range = run(&own, is_unquoted, |text| !text.contains(&b'('), random);
            let is_quoted =
                own[..range.start].ends_with(b"\"") && own[range.end..].starts_with(b"\"");
            (
                if is_quoted { range } else { 0..0 },
                if is_quoted {
                    pick(TEXTS, random)
                } else {
                    Vec::new()
                },
            )
        }
        4 | 5 => {
            // A whole statement goes before another, or in its place.
            let line = run(&own, is_in_line, is_statement, random);
            let start = line.end - own[line.clone()].trim_ascii_start().len();
            let mut new = source[run(source, is_in_line, is_statement, random)]
                .trim_ascii()
                .to_vec();
            if random.bool() {
                new.extend([b"\n", &own[line.clone()]].concat());
            }
            (start..line.end, new)
        }
        6 | 7 => (at..at, pick(MARKS, random)),
        8 => (at..at, pick(MARKS, random).repeat(random.usize(..700))),
        9 => (
            at..own.len().min(at + (1 << random.u8(..10))),
            vec![random.u8(..); random.usize(..2)],
        ),
        _ => (
            at..at,
            source[run(source, is_in_line, |_| true, random)].to_vec(),
        ),
    };
    input.splice(range, new);
}

const KEYWORDS: &str = "as async await class def elif else enum except fn for from if impl import in let loop match mut pub struct try use while with";

fn is_statement(line: &[u8]) -> bool {
    let count = |marks: &[u8]| line.iter().filter(|byte| marks.contains(byte)).count();
    line.starts_with(b" ")
        && count(b"([{") == count(b")]}")
        && !line.contains(&b'#')
        && !line.ends_with(b":")
        && !line.ends_with(b",")
        && !line.trim_ascii().starts_with(b"}")
}

/// One of the longest stretches of such bytes that `is_wanted` accepts, or an empty range.
fn run(
    text: &[u8],
    is_part: impl Fn(&u8) -> bool,
    is_wanted: impl Fn(&[u8]) -> bool,
    random: &mut Rng,
) -> std::ops::Range<usize> {
    for _ in 0..text.len().min(200) {
        let at = random.usize(..text.len());
        if !is_part(&text[at]) {
            continue;
        }
        let start = at
            - text[..at]
                .iter()
                .rev()
                .take_while(|byte| is_part(byte))
                .count();
        let end = at + text[at..].iter().take_while(|byte| is_part(byte)).count();
        if is_wanted(&text[start..end]) {
            return start..end;
        }
    }
    text.len()..text.len()
}

/// Each block of code in the fixtures, after its file's opening block in that language.
fn sources() -> Vec<(Language, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let walk = ignore::WalkBuilder::new(folder)
        .sort_by_file_name(Ord::cmp)
        .build();
    let mut seeds = Vec::new();
    for markdown in walk.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()) {
        let (opening, cases) = markdown.split_once("\n## ").unwrap_or_default();
        for (language, fence) in [
            (Language::Python, "```python\n"),
            (Language::Rust, "```rust\n"),
        ] {
            let blocks = |text| {
                str::split(text, fence)
                    .skip(1)
                    .filter_map(|rest| rest.split("```").next())
            };
            let imports = blocks(opening).next().unwrap_or_default();
            seeds.extend(blocks(cases).map(|code| (language, format!("{imports}{code}"))));
        }
    }
    seeds
}

/// The recorded responses, as `curl -i` prints them.
fn responses() -> Vec<((), String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/responses.jsonl");
    let print = |line| {
        let response: serde_json::Value = serde_json::from_str(line).unwrap();
        let mut text = format!("HTTP/2 {}\r\n", response["status"]);
        for (name, value) in response["headers"].as_object().into_iter().flatten() {
            text += &format!("{name}: {}\r\n", value.as_str().unwrap_or_default());
        }
        (
            (),
            format!(
                "{text}\r\n{}",
                response["body"].as_str().unwrap_or_default()
            ),
        )
    };
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(print).collect()
}

/// A project with one empty file in each language, Python first.
fn analysis() -> (TempDir, Analysis) {
    let folder = tempfile::Builder::new().prefix("fuzz").tempdir().unwrap();
    let root = folder.path().to_owned();
    fs::create_dir(root.join("src")).unwrap();
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/stock-manifest.toml");
    fs::copy(manifest, root.join("Cargo.toml")).unwrap();
    for name in ["app.py", "src/lib.rs"] {
        fs::write(root.join(name), "").unwrap();
    }
    let configs = Configs::new(root.clone(), Source::Isolated, Options::default()).unwrap();
    let opened = Workspace::new(configs, vec![root]).open(&[], &Question::default());
    (folder, opened.unwrap().remove(0))
}

fn set_text(analysis: &mut Analysis, language: Language, input: &[u8]) -> FileId {
    let file = FileId(u32::from(language == Language::Rust));
    analysis.set_text(file, String::from_utf8_lossy(input).into_owned());
    file
}
