//! Whether some code can tell that a call has failed, and go on.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::driver::select::skim::{Keyword, indentation, indented_block, keywords};
use crate::retry::vocabulary::Words;

/// Code that asks a result how it went has one of these.
static TESTS: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
        "suppress",
        ".status",
        " status",
        "_status",
        "(status",
        "\"status",
        "'status",
        ".ok",
        ".err(",
        "ok(_",
        "let ok(",
        "is_err",
        "is_ok",
        "is_success",
        "or_else(|e",
        "!raise_for_status",
        "!error_for_status",
        "!.ok_or",
    ])
});
/// No failure of a request is one of these, nor leads to one.
const SIGNALS: [&str; 10] = [
    "CancelledError",
    "Empty",
    "GeneratorExit",
    "ImportError",
    "KeyboardInterrupt",
    "ModuleNotFoundError",
    "QueueEmpty",
    "StopAsyncIteration",
    "StopIteration",
    "SystemExit",
];

static EXCEPT: Keyword = Keyword::new(|| Finder::new("except"));
static ERR: Keyword = Keyword::new(|| Finder::new("Err"));

pub fn sees_failure(code: &str) -> bool {
    TESTS.is_in(code) || handlers(code).next().is_some() || error_patterns(code).next().is_some()
}

/// Whether a loop can see a failure without leaving at once.
pub fn survives_failure(whole: &str) -> bool {
    // These errors are of atomics and of sockets that are not ready.
    if whole.contains("compare_exchange") || whole.contains("::WouldBlock") {
        return false;
    }

    // What decides may lie in a function that is handed the outcome.
    let asks_elsewhere = whole.contains("ControlFlow::Continue")
        || (whole.contains(".send()") && whole.contains("continue"));
    asks_elsewhere
        || TESTS.is_in(whole)
        || handlers(whole).any(|at| !handler_leaves(whole, at))
        || error_patterns(whole).any(|rest| !arm_leaves(whole, rest))
}

/// Where the `except` clauses that may take a failure start.
pub fn handlers(code: &str) -> impl Iterator<Item = usize> {
    keywords(code, &EXCEPT).filter(|at| {
        let header = code[at + "except".len()..].split(':').next();
        let classes = header.unwrap_or_default().split(" as ").next();
        !classes.unwrap_or_default().trim().split(',').all(|class| {
            let name = class.rsplit('.').next().unwrap_or_default();
            SIGNALS.contains(&name.trim_matches(['(', ')', ' ']))
        })
    })
}

fn handler_leaves(whole: &str, at: usize) -> bool {
    let Some(indent) = indentation(whole, at) else {
        return false;
    };
    let block = indented_block(&whole[at..], indent);
    let depth = |line: &&str| line.len() - line.trim_start().len();
    let lines = block.lines().skip(1).filter(|line| {
        let code = line.trim_start();
        !code.is_empty() && !code.starts_with('#')
    });
    let mut lines = lines.take_while(|line| depth(line) > indent).peekable();
    let own_depth = lines.peek().map(depth);
    let mut statements = lines.filter(|line| Some(depth(line)) == own_depth);
    !block.contains("continue") && statements.any(|line| leaves(whole, line))
}

/// What follows each `Err` that may be a pattern, to the end of its line.
fn error_patterns(code: &str) -> impl Iterator<Item = &str> {
    keywords(code, &ERR).filter_map(|at| {
        let (before, rest) = (code[..at].trim_end(), code[at..].lines().next()?);
        let is_value = before.ends_with("return")
            || before.ends_with("=>")
            || !before.ends_with([',', '|'])
                && !rest.contains('=')
                && rest.trim_end().ends_with(';');
        (!is_value).then_some(rest)
    })
}

fn arm_leaves(whole: &str, rest: &str) -> bool {
    let Some((_, body)) = rest.split_once("=>") else {
        // A block's value is all that its line holds.
        return rest.trim_end().ends_with(')')
            && !rest.contains('=')
            && !whole.contains("matches!");
    };
    leaves(whole, body)
}

/// Whether a statement leaves the loop.
fn leaves(whole: &str, statement: &str) -> bool {
    let word = statement
        .trim_start()
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .next();
    let has_inner_loop = || {
        let body = whole.split_once('\n').map_or(whole, |(_, body)| body);
        ["for ", "while ", "loop "]
            .iter()
            .any(|it| body.contains(it))
    };
    match word {
        Some("raise" | "return" | "bail" | "panic") => true,
        Some("break") => !has_inner_loop(),
        _ => false,
    }
}
