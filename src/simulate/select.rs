//! Picks, from their text alone, the definitions that are worth simulating.
//!
//! It may take too much, never too little: a test holds its findings equal to those of taking everything.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem;

use super::Question;
use super::vocabulary::vocabulary;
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
        "suppress",
        ".status",
        " status",
        "_status",
        "(status",
        "\"status",
        "'status",
        ".ok",
        "err(",
        "ok(_",
        "let ok(",
        "is_err",
        "is_ok",
        "is_success",
    ])
});
/// A `for` over counts or pauses has one of these in its header.
static COUNTING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "range(", "..", "count(", "chain(", "repeat(", "islice(", "attempt", "delay", "backoff",
        "retries", "retrying", "tries", "wait", "sleep", "pause", "interval", "schedule",
    ])
});
/// A loop with one of these in its header walks through data.
static WALKING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "len(",
        ".next()",
        ".pop",
        ".recv(",
        ".peek",
        ".read",
        "is_empty(",
        ".shape",
        ".size(",
    ])
});
static JOINING: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        "gather(",
        "as_completed(",
        "join_all(",
        "FuturesUnordered",
        "FuturesOrdered",
    ])
});
static SPAWNING: LazyLock<AhoCorasick> =
    LazyLock::new(|| searcher(&["create_task(", "ensure_future(", "start_soon(", "spawn("]));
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
    let judge_text = |text: &str| {
        let has_word = |word: &&str| occurrences(text, word).next().is_some();
        Reasons {
            has_loop: has_loop(text, language),
            may_recurse: may_recurse(text, language),
            uses_library: words.layers.iter().any(has_word),
            fans_out: fans_out(text, language),
            reads_header: false,
            makes_request: words.calls.iter().any(has_word),
        }
    };
    // Prose can only add to what is found, so most definitions need no closer look.
    let rough = judge_text(source);
    let exact = if rough == Reasons::default() {
        rough
    } else {
        judge_text(&without_prose(source, language))
    };
    Reasons {
        reads_header: HEADERS.is_match(source),
        ..exact
    }
}

/// The source with the inside of its comments and strings left out.
pub fn without_prose(source: &str, language: Language) -> String {
    let marks: &[(&str, &str)] = match language {
        Language::Python => &[
            ("#", "\n"),
            ("\"\"\"", "\"\"\""),
            ("'''", "'''"),
            ("\"", "\""),
            ("'", "'"),
        ],
        Language::Rust => &[
            ("//", "\n"),
            ("/*", "*/"),
            ("'\"'", ""),
            ("'\\\"'", ""),
            ("r#\"", "\"#"),
            ("\"", "\""),
        ],
    };
    let (mut code, mut rest) = (String::with_capacity(source.len()), source);
    while let Some(at) = rest.find(['#', '"', '\'', '/']) {
        let at = at
            - usize::from(
                rest[..at].ends_with('r')
                    && rest[at..].starts_with("#\"")
                    && language == Language::Rust,
            );
        let Some((open, close)) = marks.iter().find(|(open, _)| rest[at..].starts_with(open))
        else {
            code.push_str(&rest[..=at]);
            rest = &rest[at + 1..];
            continue;
        };
        code.push_str(&rest[..at]);
        let inside = &rest[at + open.len()..];
        let has_escapes = open.starts_with(['"', '\'']);
        let is_escaped = |end: usize| {
            has_escapes
                && inside[..end]
                    .bytes()
                    .rev()
                    .take_while(|byte| *byte == b'\\')
                    .count()
                    % 2
                    == 1
        };
        let end = inside
            .match_indices(close)
            .map(|(end, _)| end)
            .find(|end| !is_escaped(*end));
        code.push_str(if *close == "\n" { "\n" } else { "\"\"" });
        rest = end.map_or("", |end| &inside[end + close.len()..]);
    }
    code + rest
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
            statement(source, at, language).is_some_and(|(header, whole)| may_retry(header, whole))
        })
    })
}

/// Whether a task may be started for each item of a collection.
fn fans_out(source: &str, language: Language) -> bool {
    let is_spread = |found: aho_corasick::Match| {
        !source[found.range()].starts_with("gather")
            || source[found.end()..].trim_start().starts_with('*')
    };
    let is_repeated = |found: aho_corasick::Match| {
        let line_end = source[found.end()..]
            .find([']', ';'])
            .map_or(source.len(), |end| found.end() + end);
        let is_in_loop = |at: usize| {
            statement(source, at, language)
                .is_some_and(|(_, whole)| (at..at + whole.len()).contains(&found.start()))
        };
        occurrences(source, "for").any(|at| {
            is_in_loop(at)
                || ((found.end()..line_end).contains(&at)
                    && source[..found.start()]
                        .trim_end_matches(|c: char| c != '[' && c != '=')
                        .ends_with('['))
        }) || (language == Language::Rust && source[..found.start()].contains(".map("))
    };
    JOINING.find_iter(source).any(is_spread) || SPAWNING.find_iter(source).any(is_repeated)
}

/// Whether a loop's text allows it to be a retry.
pub fn may_retry(header: &str, whole: &str) -> bool {
    let is_named = || vocabulary().retry.is_in(whole) || whole.contains("sleep");
    if !header.starts_with("for") && !header.starts_with("async") {
        return is_named()
            || ((!WALKING.is_match(header) || header.contains("err") || header.contains("fail"))
                && (HANDLING.is_match(whole) || header.contains("None")));
    }
    let (names, items) = header.split_once(" in ").unwrap_or((header, ""));
    let is_listed = items
        .trim_start_matches(['(', '[', '&', ' '])
        .starts_with(|c: char| c.is_ascii_digit())
        || items.contains("True")
        || items.contains("False");
    let can_leave = ["return", "break", "yield"]
        .iter()
        .any(|word| whole.contains(word))
        || vocabulary().retry.is_in(header);
    let sleeps_item = whole.contains(&format!(
        "sleep({})",
        names.rsplit(' ').next().unwrap_or_default()
    ));
    let is_counted = sleeps_item
        || COUNTING.is_match(header)
        || is_listed
        || whole.split("sleep(").skip(1).any(|pause| {
            pause
                .split([')', ' '])
                .next()
                .is_some_and(|name| !name.is_empty() && occurrences(names, name).next().is_some())
        })
        || (whole.contains("sleep") && items.contains(char::is_uppercase));
    is_counted
        && can_leave
        && (is_named()
            || (!WALKING.is_match(header) && (HANDLING.is_match(whole) || names.ends_with('_'))))
}

/// The header and the whole text of the statement that starts at `at`.
fn statement(source: &str, at: usize, language: Language) -> Option<(&str, &str)> {
    let rest = &source[at..];
    if language == Language::Python {
        let before = &source[source[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        let whole = matches!(before.trim(), "" | "async")
            .then(|| indented_block(rest, before.len() - before.trim_start().len()))?;
        let end = whole
            .find(":\n")
            .or_else(|| whole.find(":\r"))
            .or_else(|| whole.find(':'))?;
        return Some((&whole[..end], whole));
    }
    let (open, mut depth) = (rest.find('{')?, 0);
    let closes = |(_, byte): &(usize, u8)| {
        depth += i32::from(*byte == b'{') - i32::from(*byte == b'}');
        depth == 0
    };
    // A brace in the header, or one that prose hides, makes the body look shorter than it is.
    let end = rest
        .bytes()
        .enumerate()
        .skip(open)
        .find(closes)
        .map(|(end, _)| end)
        .filter(|end| {
            !rest[end + 1..]
                .trim_start()
                .starts_with(['=', ')', '{', '.'])
        });
    Some((&rest[..open], &rest[..end.unwrap_or(rest.len())]))
}

/// A Python statement with the lines indented beneath it.
fn indented_block(from: &str, indent: usize) -> &str {
    let mut end = 0;
    for line in from.split_inclusive('\n') {
        let code = line.trim_start();
        let is_outside = line.len() - code.len() <= indent
            && code.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !code.starts_with("else");
        // A string may hold lines at any indentation.
        if end > 0 && is_outside && from[..end].matches("\"\"\"").count().is_multiple_of(2) {
            break;
        }
        end += line.len();
    }
    &from[..end]
}

/// Whether a failure is passed to another function, which may call this one again.
fn hands_on_failure(body: &str) -> bool {
    let Some((_, handling)) = body
        .split_once("except ")
        .or_else(|| body.split_once("status_code"))
    else {
        return false;
    };
    handling.split("return ").skip(1).any(|rest| {
        let call = rest
            .trim_start_matches("await ")
            .lines()
            .next()
            .unwrap_or_default();
        call.split_once('(').is_some_and(|(callee, args)| {
            !callee.contains(' ')
                && !callee.starts_with(char::is_uppercase)
                && (callee.contains("retry") || vocabulary().retry.is_in(args))
        })
    })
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
        let line = &source[source[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        let is_nested = language == Language::Python && source[..at].contains("def ");
        let body = if is_nested {
            indented_block(body, line.len() - line.trim_start().len())
        } else {
            body
        };
        let is_method = body
            .trim_start_matches(['(', ' ', '\n', '\r', '&'])
            .starts_with("self");
        let is_retry = |at: usize| {
            let before = body[..at].trim_end();
            let is_own = match before.strip_suffix('.') {
                Some(owner) => ["self", "cls"]
                    .iter()
                    .any(|own| owner.trim_end().ends_with(own)),
                None => before.ends_with("Self::") || (!before.ends_with("::") && !is_method),
            };
            is_own
                && body[at + name.len()..].starts_with('(')
                && (HANDLING.is_match(before)
                    || before.contains("sleep")
                    || vocabulary().retry.is_in(before))
        };
        !name.is_empty()
            && (occurrences(body, name).any(is_retry)
                || (language == Language::Python && hands_on_failure(body)))
    })
}
