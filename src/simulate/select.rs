//! Picks, from their text alone, the definitions that are worth simulating.
//!
//! It may take too much, never too little: a test holds its findings equal to those of taking everything.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::Question;
use super::skim::{
    Keyword, indentation, indented_block, keywords, statement, up_to_code, without_prose,
};
use super::vocabulary::{Words, vocabulary};
use crate::frontend::Program;
use crate::frontend::outline::{Def, DefId, DefKind};
use crate::frontend::words::occurrences;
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

/// Code that can tell that a call has failed has one of these.
static HANDLING: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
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
static COUNTING: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
        "range(", "..", "count(", "chain(", "repeat(", "islice(", "attempt", "delay", "backoff",
        "retries", "retrying", "tries", "wait", "sleep", "pause", "interval", "schedule",
    ])
});
/// A loop with one of these in its header walks through data.
static WALKING: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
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
const JOINING: [&str; 5] = [
    "gather(",
    "as_completed(",
    "join_all(",
    "futuresunordered",
    "futuresordered",
];
const SPAWNING: [&str; 4] = ["create_task(", "ensure_future(", "start_soon(", "spawn("];
const HEADERS: [&str; 8] = [
    "\"retry-after\"",
    "'retry-after'",
    "header::retry_after",
    "(retry_after",
    "[retry_after",
    "-reset\"",
    "-reset'",
    "ratelimit-reset-",
];
/// Few definitions have any of these, so they are all looked for at once.
static RARE: LazyLock<Words> =
    LazyLock::new(|| Words::new(JOINING.iter().chain(&SPAWNING).chain(&HEADERS)));

static FOR: Keyword = Keyword::new(|| Finder::new("for"));
static WHILE: Keyword = Keyword::new(|| Finder::new("while"));
static LOOP: Keyword = Keyword::new(|| Finder::new("loop"));
static DEF: Keyword = Keyword::new(|| Finder::new("def"));
static FN: Keyword = Keyword::new(|| Finder::new("fn"));
static EXCEPT: Keyword = Keyword::new(|| Finder::new("except "));
static STATUS_CODE: Keyword = Keyword::new(|| Finder::new("status_code"));
static RETURN: Keyword = Keyword::new(|| Finder::new("return "));

pub fn candidates(program: &Program, file: FileId, question: &Question) -> Vec<DefId> {
    let is_test = program.project.file(file).is_test;
    if !is_test && program.language(file) == Language::Rust && program.is_test_module(file) {
        return Vec::new();
    }
    let (text, language) = (program.text(file), program.language(file));
    let words = library_words(program, file, question);
    let mut cues = RARE.places(text);
    cues.extend((words.layers.iter().chain(&words.calls)).flat_map(|word| occurrences(text, word)));
    // Indentation shows where a Python statement ends, so most files need no outline.
    if language == Language::Python {
        cues.extend(retry_loops(text, language).chain(recursions(text, language)));
        if cues.is_empty() && !question.takes_everything {
            return Vec::new();
        }
    }
    cues.sort_unstable();
    let has_cue = |def: &Def| {
        let (start, end) = (def.start as usize, def.end as usize);
        let next = cues.get(cues.partition_point(|&at| at < start));
        let mut in_rust = (language == Language::Rust)
            .then(|| &text[start..end])
            .into_iter();
        next.is_some_and(|&at| at < end)
            || in_rust.any(|source| has_loop(source, language) || may_recurse(source, language))
    };
    let defs = program.outline(file).defs.iter().zip(0..);
    defs.filter(|(def, _)| {
        !matches!(def.kind, DefKind::Type | DefKind::Group)
            && def.start < def.end
            && (is_test || !def.is_test)
    })
    .map(|(def, index)| (def, DefId { file, index }))
    .filter(|&(def, id)| {
        question.takes_everything
            || has_cue(def) && judge(program, id, &words) != Reasons::default()
    })
    .map(|(_, id)| id)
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
    let imported = LazyCell::new(|| match language {
        Language::Python => program.imported_modules(file),
        Language::Rust => program.named_crates(file),
    });
    let is_imported = |module: &str| {
        (language == Language::Rust || program.may_import(file, module))
            && imported.iter().any(|name| {
                name.strip_prefix(module)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
    };
    let mut layers: Vec<_> = libraries
        .layer_words(language)
        .filter(|(module, word)| program.may_mention(file, word) && is_imported(module))
        .map(|(_, word)| word)
        .collect();
    // A task queue's app is usually imported from the project, which hides the library.
    layers.extend(
        ["autoretry_for", "self.retry"]
            .into_iter()
            .filter(|word| language == Language::Python && program.may_mention(file, word)),
    );
    let mut calls = Vec::new();
    if question.bare_calls {
        let words = libraries.call_words(language).map(|(_, word)| word);
        calls.extend(words.filter(|word| program.may_mention(file, word)));
    }
    for words in [&mut layers, &mut calls] {
        words.sort_unstable();
        words.dedup();
    }
    LibraryWords { layers, calls }
}

fn judge(program: &Program, def: DefId, words: &LibraryWords) -> Reasons {
    let source = program.source(program.span(def));
    let language = program.language(def.file);
    let code = &without_prose(source, language);
    let has_word = |word: &&str| occurrences(code, word).next().is_some();
    let lower_case = program.code(program.span(def)).to_ascii_lowercase();
    Reasons {
        has_loop: has_loop(code, language),
        may_recurse: may_recurse(code, language),
        uses_library: words.layers.iter().any(has_word),
        fans_out: fans_out(code, language),
        reads_header: HEADERS.iter().any(|word| lower_case.contains(word)),
        makes_request: words.calls.iter().any(has_word),
    }
}

fn has_loop(source: &str, language: Language) -> bool {
    retry_loops(source, language).next().is_some()
}

/// Where the loops that may be retries start.
fn retry_loops(source: &str, language: Language) -> impl Iterator<Item = usize> {
    let endless = (language == Language::Rust).then_some(&LOOP);
    ([&FOR, &WHILE].into_iter().chain(endless))
        .flat_map(|keyword| keywords(source, keyword))
        .filter(move |&at| {
            statement(source, at, language).is_some_and(|(header, whole)| may_retry(header, whole))
        })
}

/// Whether a task may be started for each item of a collection.
fn fans_out(source: &str, language: Language) -> bool {
    let lower_case = &source.to_ascii_lowercase();
    let find = |word: &'static str| {
        memmem::find_iter(lower_case.as_bytes(), word).map(move |at| at..at + word.len())
    };
    let is_spread = |found: Range<usize>| {
        !source[found.clone()].starts_with("gather")
            || source[found.end..].trim_start().starts_with('*')
    };
    let is_repeated = |found: Range<usize>| {
        let line_end = source[found.end..]
            .find([']', ';'])
            .map_or(source.len(), |end| found.end + end);
        let is_in_loop = |at: usize| {
            statement(source, at, language)
                .is_some_and(|(_, whole)| (at..at + whole.len()).contains(&found.start))
        };
        keywords(source, &FOR).any(|at| {
            is_in_loop(at)
                || ((found.end..line_end).contains(&at)
                    && source[..found.start]
                        .trim_end_matches(|c: char| c != '[' && c != '=')
                        .ends_with('['))
        }) || (language == Language::Rust && source[..found.start].contains(".map("))
    };
    JOINING.into_iter().flat_map(find).any(is_spread)
        || SPAWNING.into_iter().flat_map(find).any(is_repeated)
}

/// A keyword or a variable that is named for sleeping is no pause.
fn calls_sleep(source: &str) -> bool {
    source.split("sleep").skip(1).any(|rest| {
        rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            .starts_with('(')
    })
}

/// Whether a loop's text allows it to be a retry.
pub fn may_retry(header: &str, whole: &str) -> bool {
    let is_named = || vocabulary().retry.is_in(whole) || calls_sleep(whole);
    if !header.starts_with("for") && !header.starts_with("async") {
        return is_named()
            || ((!WALKING.is_in(header) || header.contains("err") || header.contains("fail"))
                && (HANDLING.is_in(whole) || header.contains("None")));
    }
    let (names, items) = header.split_once(" in ").unwrap_or((header, ""));
    let is_listed = items
        .trim_start_matches(['(', '[', '&', ' '])
        .starts_with(|c: char| c.is_ascii_digit())
        || items.contains("True")
        || items.contains("False");
    let can_leave = || {
        ["return", "break", "yield"]
            .iter()
            .any(|word| whole.contains(word))
            || vocabulary().retry.is_in(header)
    };
    let is_counted = COUNTING.is_in(header)
        || is_listed
        || whole.contains("sleep")
            && (whole.split("sleep(").skip(1).any(|pause| {
                pause.split([')', ' ']).next().is_some_and(|name| {
                    !name.is_empty() && occurrences(names, name).next().is_some()
                })
            }) || items.contains(char::is_uppercase));
    is_counted
        && can_leave()
        && (is_named()
            || (!WALKING.is_in(header) && (HANDLING.is_in(whole) || names.ends_with('_'))))
}

/// Whether a failure is passed to another function, which may call this one again.
fn hands_on_failure(body: &str) -> bool {
    let find = |word: &Keyword| word.find(body.as_bytes());
    let Some(handling) = find(&EXCEPT)
        .or_else(|| find(&STATUS_CODE))
        .map(|at| &body[at..])
    else {
        return false;
    };
    RETURN.find_iter(handling.as_bytes()).any(|at| {
        let rest = &handling[at + RETURN.needle().len()..];
        let rest = rest.trim_start_matches("await ");
        let line = rest.lines().next().unwrap_or_default();
        // The arguments may go on over further lines.
        let is_open = line.matches('(').count() > line.matches(')').count();
        let call = match rest[line.len()..].find(')') {
            Some(end) if is_open => &rest[..line.len() + end],
            _ => line,
        };
        call.split_once('(').is_some_and(|(callee, args)| {
            !callee.contains(' ')
                && !callee.starts_with(char::is_uppercase)
                && (callee.contains("retry") || vocabulary().retry.is_in(args))
        })
    })
}

fn may_recurse(source: &str, language: Language) -> bool {
    recursions(source, language).next().is_some()
}

/// Where the functions that may call themselves after a failure start.
fn recursions(source: &str, language: Language) -> impl Iterator<Item = usize> {
    let is_rust = language == Language::Rust;
    let keyword = if is_rust { &FN } else { &DEF };
    let starts: Vec<_> = keywords(source, keyword)
        .filter_map(|at| Some((at, if is_rust { 0 } else { indentation(source, at)? })))
        .collect();
    (0..starts.len()).filter_map(move |index| {
        let (at, indent) = starts[index];
        let rest = source[at + keyword.needle().len()..].trim_start();
        let is_after_name = |c: char| !c.is_alphanumeric() && c != '_';
        let (name, mut body) = rest.split_at(rest.find(is_after_name).filter(|&end| end > 0)?);
        if !is_rust {
            // The next function is much quicker to find than the last line, and rules out most.
            let later = starts[index + 1..].iter().filter(|next| next.1 <= indent);
            let offset = source.len() - body.len();
            body = up_to_code(body, later.filter_map(|next| next.0.checked_sub(offset)));
            let may_matter = body.contains(name) || hands_on_failure(body);
            body = indented_block(may_matter.then_some(body)?, indent);
        }
        (calls_itself(name, body) || !is_rust && hands_on_failure(body)).then_some(at)
    })
}

fn calls_itself(name: &str, body: &str) -> bool {
    if !body.contains(name) {
        return false;
    }
    let is_method = body
        .trim_start_matches(['(', ' ', '\n', '\r', '&'])
        .starts_with("self");
    let is_call = |&at: &usize| {
        let before = body[..at].trim_end();
        let is_own = match before.strip_suffix('.') {
            Some(owner) => ["self", "cls"]
                .iter()
                .any(|own| owner.trim_end().ends_with(own)),
            None => before.ends_with("Self::") || (!before.ends_with("::") && !is_method),
        };
        is_own && body[at + name.len()..].starts_with('(')
    };
    let last_call = occurrences(body, name).filter(is_call).last();
    last_call.map(|at| &body[..at]).is_some_and(|before| {
        HANDLING.is_in(before) || before.contains("sleep") || vocabulary().retry.is_in(before)
    })
}
