//! Turns counts, times and failures into the words of a message.

use std::collections::BTreeSet;

use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Count, Failure, Form, Origin};
use crate::tables::providers::Sample;

/// "a", "a and b", "a, b and c". Repeats are left out.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut seen = BTreeSet::new();
    let items: Vec<String> = items
        .into_iter()
        .filter(|item| seen.insert(item.clone()))
        .collect();
    match items.split_last() {
        None => String::new(),
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}

/// "429, 5xx and connection errors".
pub(super) fn failures<'a>(
    subject: Subject,
    behaviours: impl IntoIterator<Item = &'a Behaviour>,
) -> String {
    let failures: Vec<&Failure> = behaviours.into_iter().map(|b| &b.failure).collect();
    let statuses: BTreeSet<u16> = failures.iter().filter_map(|f| f.status()).collect();
    let tried = subject.plain().filter_map(|b| b.failure.status());
    let server_errors: BTreeSet<u16> = tried.filter(|status| *status >= 500).collect();
    let has_every_5xx = server_errors.len() > 1 && server_errors.is_subset(&statuses);

    let statuses = statuses.iter().map(|status| match status {
        500.. if has_every_5xx => "5xx".to_owned(),
        _ => status.to_string(),
    });
    let others = failures.iter().filter_map(|failure| match failure {
        Failure::Response(_) => None,
        Failure::Connection => Some("connection errors"),
        Failure::Timeout => Some("timeouts"),
        Failure::CutStream => Some("broken streams"),
        Failure::BadAnswer => Some("bad answers"),
        Failure::Unspecified => Some("errors"),
    });
    list(statuses.chain(others.map(str::to_owned)))
}

/// "429 `insufficient_quota`", for a failure that its status alone does not tell apart.
pub(super) fn coded(sample: &Sample) -> String {
    match sample.label.split_once(':') {
        Some((status, code)) => format!("{status} `{code}`"),
        None => sample.label.clone(),
    }
}

/// "5", "about 25", "endless".
pub(crate) fn count(count: Count) -> String {
    match count {
        Count::Exactly(number) => number.to_string(),
        Count::About(number) => format!("about {number}"),
        Count::Unbounded => "endless".to_owned(),
        Count::Unknown => "an unknown number of".to_owned(),
    }
}

/// "5 tries".
pub(crate) fn tries(attempts: Count) -> String {
    match attempts {
        Count::Exactly(1) => "1 try".to_owned(),
        _ => format!("{} tries", count(attempts)),
    }
}

/// How often a layer goes round: "twice", "4 times".
pub(super) fn retries(attempts: Count) -> String {
    match attempts {
        Count::Exactly(2) => "once".to_owned(),
        Count::Exactly(3) => "twice".to_owned(),
        Count::Exactly(number) => format!("{} times", number.saturating_sub(1)),
        Count::About(number) => format!("about {} times", number.saturating_sub(1)),
        Count::Unbounded => "without end".to_owned(),
        Count::Unknown => "an unknown number of times".to_owned(),
    }
}

/// "0.5 s", "17 min", "3.6 days".
pub(crate) fn duration(seconds: f64) -> String {
    let (size, unit) = match seconds {
        ..120.0 => return format!("{} s", rounded(seconds, 3)),
        ..7_200.0 => (60.0, "min"),
        ..172_800.0 => (3_600.0, "hours"),
        ..63_072_000.0 => (86_400.0, "days"),
        _ => return "years".to_owned(),
    };
    format!("{} {unit}", rounded(seconds / size, 1))
}

/// "1, 2, 4, 8 s", or "5 s" when they are all alike.
pub(crate) fn schedule(lengths: &[f64]) -> String {
    const SHOWN: usize = 5;
    let is_constant = lengths.windows(2).all(|pair| pair[0] == pair[1]);
    let shown = lengths.iter().take(if is_constant { 1 } else { SHOWN });
    let mut shown: Vec<String> = shown.map(|s| rounded(*s, 3).to_string()).collect();
    if !is_constant && lengths.len() > SHOWN {
        shown.push("…".to_owned());
    }
    format!("{} s", shown.join(", "))
}

fn rounded(number: f64, places: i32) -> f64 {
    let scale = 10f64.powi(places);
    (number * scale).round() / scale
}

/// "the OpenAI SDK", "the loop".
pub(crate) fn layer(origin: &Origin) -> &str {
    match &origin.form {
        Form::Loop => "the loop",
        Form::Recursion => "the recursion",
        Form::Library(library) => &library.title,
    }
}

/// Another layer: "the OpenAI SDK", "the inner loop".
pub(crate) fn other_layer(origin: &Origin) -> &str {
    match &origin.form {
        Form::Loop => "the inner loop",
        Form::Recursion => "the inner recursion",
        Form::Library(library) => &library.title,
    }
}
