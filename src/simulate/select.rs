//! Picks, from their text alone, the definitions that are worth simulating.
//!
//! It may take too much, never too little: a test holds its findings equal to those of taking everything.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem;

use super::Question;
use crate::frontend::Program;
use crate::frontend::outline::{DefId, DefKind};
use crate::project::{FileId, Language};

/// Why a definition is a candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reasons {
    pub has_loop: bool,
    pub may_recurse: bool,
    pub uses_library: bool,
    pub fans_out: bool,
    pub reads_header: bool,
    pub makes_request: bool,
}

fn searcher(words: &[&str]) -> AhoCorasick {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(words)
        .expect("the words are few")
}

/// Code that can tell that a call has failed has one of these.
static HANDLING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "except",
        "status",
        "sleep",
        ".ok",
        "err",
        "ok(",
        "retr",
        "attempt",
        "tries",
        "suppress",
        "is none",
        "is not none",
    ])
});
/// A `for` over counts or pauses has one of these in its header.
static COUNTING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "range(", "..", "count(", "attempt", "delay", "backoff", "retr", "tries", "wait", "sleep",
        "pause", "interval", "schedule",
    ])
});
static FANNING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "gather(",
        "create_task(",
        "ensure_future(",
        "as_completed(",
        "start_soon(",
        "join_all(",
        "spawn(",
        "FuturesUnordered",
        "FuturesOrdered",
    ])
});
static HEADERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "\"retry-after\"",
        "'retry-after'",
        "header::RETRY_AFTER",
        "(RETRY_AFTER",
        "[RETRY_AFTER",
        "-reset\"",
        "-reset'",
        "ratelimit-reset-",
    ])
});

pub fn candidates(program: &Program, file: FileId, question: &Question) -> Vec<DefId> {
    let is_test = program.project.file(file).is_test;
    if !is_test && program.language(file) == Language::Rust && program.is_test_module(file) {
        return Vec::new();
    }
    let words = library_words(program, file, question);
    let defs = program.outline(file).defs.iter().zip(0..);
    defs.filter(|(def, _)| {
        !matches!(def.kind, DefKind::Type | DefKind::Group)
            && def.start < def.end
            && (is_test || !def.is_test)
    })
    .map(|(_, index)| DefId { file, index })
    .filter(|def| question.takes_everything || judge(program, *def, &words) != Reasons::default())
    .collect()
}

pub fn reasons(program: &Program, def: DefId, question: &Question) -> Reasons {
    judge(program, def, &library_words(program, def.file, question))
}

/// The words that set up a layer of the libraries that a file names, and those that send a request.
struct LibraryWords<'p> {
    layers: Vec<&'p str>,
    calls: Vec<&'p str>,
}

fn library_words<'p>(program: &'p Program, file: FileId, question: &Question) -> LibraryWords<'p> {
    let (libraries, language) = (&program.tables.libraries, program.language(file));
    let imported = match language {
        Language::Python => program.imported_modules(file),
        Language::Rust => program.named_crates(file),
    };
    let is_imported = |module: &str| {
        imported.iter().any(|name| {
            name.strip_prefix(module)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let mut layers: Vec<_> = libraries
        .layer_words(language)
        .filter(|(module, _)| is_imported(module))
        .map(|(_, word)| word)
        .collect();
    // A task queue's app is usually imported from the project, which hides the library.
    layers.extend(
        ["autoretry_for", "self.retry"]
            .into_iter()
            .filter(|_| language == Language::Python),
    );
    let mut calls: Vec<_> = libraries
        .call_words(language)
        .map(|(_, word)| word)
        .filter(|_| question.bare_calls)
        .collect();
    for words in [&mut layers, &mut calls] {
        words.sort_unstable();
        words.dedup();
    }
    LibraryWords { layers, calls }
}

fn judge(program: &Program, def: DefId, words: &LibraryWords) -> Reasons {
    let source = program.source(program.span(def));
    let language = program.language(def.file);
    let has_word = |word: &&str| occurrences(source, word).next().is_some();
    Reasons {
        has_loop: has_loop(source, language),
        may_recurse: may_recurse(source, language),
        uses_library: words.layers.iter().any(has_word),
        fans_out: FANNING.is_match(source),
        reads_header: HEADERS.is_match(source),
        makes_request: words.calls.iter().any(has_word),
    }
}

/// Where `word` stands as a whole identifier.
fn occurrences<'a>(source: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let bytes = source.as_bytes();
    let is_name =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    memmem::find_iter(bytes, word)
        .filter(move |&at| !is_name(bytes[..at].last()) && !is_name(bytes.get(at + word.len())))
}

fn has_loop(source: &str, language: Language) -> bool {
    let keywords: &[&str] = if language == Language::Rust {
        &["for", "while", "loop"]
    } else {
        &["for", "while"]
    };
    keywords.iter().any(|keyword| {
        occurrences(source, keyword).any(|at| {
            let before = &source[source[..at].rfind('\n').map_or(0, |end| end + 1)..at];
            let is_statement = match language {
                Language::Python => matches!(before.trim(), "" | "async"),
                Language::Rust => !before.contains("//") && !before.contains('"'),
            };
            if !is_statement {
                return false;
            }
            let rest = &source[at..];
            let whole = if language == Language::Python {
                indented_block(rest, before.len())
            } else {
                rest
            };
            let header = whole
                .find(if language == Language::Python {
                    ":"
                } else {
                    "{"
                })
                .map_or(whole, |end| &whole[..end]);
            let items = header.split_once(" in ").map_or("", |(_, items)| {
                items.trim_start_matches(['(', '[', '&', ' '])
            });
            let is_counted = COUNTING.is_match(header)
                || items.starts_with(|c: char| c.is_ascii_digit())
                || items.starts_with("True")
                || items.starts_with("False");
            let can_leave = || {
                ["return", "break", "yield"]
                    .iter()
                    .any(|word| whole.contains(word))
            };
            match *keyword {
                "for" => {
                    (is_counted || whole.contains("sleep"))
                        && can_leave()
                        && (is_counted || HANDLING.is_match(whole))
                }
                _ => HANDLING.is_match(whole) || header.contains("True"),
            }
        })
    })
}

/// A Python statement with the lines indented beneath it.
fn indented_block(from: &str, indent: usize) -> &str {
    let mut end = 0;
    for line in from.split_inclusive('\n') {
        let code = line.trim_start();
        let is_outside = line.len() - code.len() <= indent
            && code.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !code.starts_with("else");
        if end > 0 && is_outside && !from[..end].contains("\"\"\"") {
            break;
        }
        end += line.len();
    }
    &from[..end]
}

fn may_recurse(source: &str, language: Language) -> bool {
    let keyword = if language == Language::Rust {
        "fn"
    } else {
        "def"
    };
    occurrences(source, keyword).any(|at| {
        let rest = source[at + keyword.len()..].trim_start();
        let (name, body) = rest.split_at(
            rest.find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(0),
        );
        let indent = at - source[..at].rfind('\n').map_or(0, |end| end + 1);
        let body = if language == Language::Python && indent > 0 && source[..at].contains("def ") {
            indented_block(body, indent)
        } else {
            body
        };
        let is_own_call = |at: usize| {
            let before = &body[..at];
            let is_bare = !before.ends_with(['.', ':'])
                || ["self.", "cls.", "Self::"]
                    .iter()
                    .any(|owner| before.ends_with(owner));
            is_bare && body[at + name.len()..].starts_with('(')
                || (language == Language::Rust
                    && before.ends_with('.')
                    && before.trim_end_matches('.').trim_end().ends_with("self"))
        };
        !name.is_empty()
            && occurrences(body, name).any(is_own_call)
            && ["except", "status", "sleep", "Err", "retr", "attempt"]
                .iter()
                .any(|word| body.contains(word))
    })
}
