//! Shows the worst case of each call path.

pub(super) mod json;
mod mermaid;
mod tree;

use std::path::Path;

use super::Place;
use crate::budget::{CallPath, Schedule, Step, target_name};
use crate::layer::{Count, Failure, Form, Timeout};
use crate::project::{Problem, Project, Span};
use crate::rules::words;
use crate::tables::libraries::LibraryKind;
use crate::tables::providers::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// A tree for each call path
    #[default]
    Text,
    /// The paths and their layers, for scripts
    Json,
    /// A Mermaid flowchart
    Mermaid,
}

/// A call path, with what is needed to show it.
pub(crate) struct Budget<'a> {
    pub(crate) path: CallPath<'a>,
    pub(crate) project: &'a Project,
    pub(crate) directory: &'a Path,
}

pub(crate) fn render(
    format: Format,
    budgets: &[Budget],
    problems: &[Problem],
    directory: &Path,
) -> String {
    match format {
        Format::Text => tree::render(budgets),
        Format::Json => json::render(budgets, problems, directory),
        Format::Mermaid => mermaid::render(budgets),
    }
}

impl Budget<'_> {
    pub(super) fn at(&self, span: Span) -> Place {
        Place::new(self.project, self.directory, span)
    }

    /// All the pauses of one call at their longest, leaving out the waits that the server asks for.
    fn pause_seconds(&self) -> Option<f64> {
        let (behaviour, timeout) = (self.path.behaviour, self.path.usage.request.timeout);
        match (behaviour.seconds, behaviour.requests.number(), timeout) {
            (Some(total), Some(requests), Timeout::Seconds(limit))
                if total >= requests as f64 * limit =>
            {
                Some(total - requests as f64 * limit)
            }
            _ => Schedule::of(self.path).ok().map(|it| it.longest_pauses()),
        }
    }

    /// "15 requests when every request gets 429".
    pub(super) fn outcome(&self) -> String {
        let requests = match self.path.behaviour.requests {
            Count::Exactly(1) => "1 request".to_owned(),
            count => format!("{} requests", words::count(count)),
        };
        format!("{requests} when {}", self.cause())
    }

    /// The outcome, then ": up to 23 s of pauses; 5.4 min if the timeouts run out too".
    fn worst_case(&self) -> String {
        let (behaviour, outcome) = (self.path.behaviour, self.outcome());
        let pauses = match self.pause_seconds() {
            _ if behaviour.requests == Count::Unbounded => return outcome,
            None => "pauses of unknown length".to_owned(),
            Some(..0.0005) => "no pause".to_owned(),
            Some(seconds) => format!("up to {} of pauses", words::duration(seconds)),
        };
        let total = match (behaviour.seconds, &behaviour.failure) {
            (None, _) => "an unknown time in all".to_owned(),
            (Some(f64::INFINITY), _) => "no limit on time".to_owned(),
            (Some(seconds), Failure::Timeout) => format!("{} in all", words::duration(seconds)),
            (Some(seconds), _) => {
                format!("{} if the timeouts run out too", words::duration(seconds))
            }
        };
        format!("{outcome}: {pauses}; {total}")
    }

    /// "every request gets 429".
    pub(super) fn cause(&self) -> String {
        match &self.path.behaviour.failure {
            Failure::Response(sample) => format!("every request gets {}", sample.label),
            Failure::Connection => "no request can connect".to_owned(),
            Failure::Timeout => "every request times out".to_owned(),
            Failure::CutStream => "every stream breaks".to_owned(),
            Failure::BadAnswer => "no answer parses".to_owned(),
            Failure::Unspecified => "every request fails".to_owned(),
        }
    }

    /// "request to openai".
    pub(super) fn request(&self) -> String {
        match self.path.usage.request.target {
            Target::Llm => "request to a model".to_owned(),
            Target::Remote | Target::Local | Target::Unknown => "request".to_owned(),
            target => format!("request to {}", target_name(target)),
        }
    }

    /// What bounds one attempt. People take a timeout for a limit on the call, so this says otherwise.
    fn timeout(&self) -> String {
        let is_repeated = !matches!(self.path.behaviour.requests, Count::Exactly(0 | 1));
        match self.path.usage.request.timeout {
            Timeout::Missing => "no timeout, so one attempt can hang for ever".to_owned(),
            Timeout::Unknown => "its timeout cannot be seen".to_owned(),
            Timeout::Seconds(limit) => {
                let timeout = format!("the timeout of {}", words::duration(limit));
                match self.path.behaviour.seconds {
                    Some(total) if total <= limit => format!("{timeout} bounds the call"),
                    _ if is_repeated => format!("{timeout} bounds one attempt, not the call"),
                    _ => format!("{timeout} bounds the only attempt"),
                }
            }
        }
    }
}

impl Step<'_> {
    fn kind(&self) -> &'static str {
        match &self.origin.form {
            Form::Loop => "loop",
            Form::Recursion => "recursion",
            Form::Library(library) => match library.kind {
                LibraryKind::Client => "sdk",
                LibraryKind::Transport => "transport",
                LibraryKind::Retry | LibraryKind::Support => "library",
                LibraryKind::Queue => "queue",
            },
        }
    }

    /// "pauses 1, 2, 4, 8 s". `None` for a layer that does not go round.
    pub(super) fn pacing(&self) -> Option<String> {
        if matches!(self.attempts, Count::Exactly(0 | 1)) {
            return None;
        }
        let Some(pauses) = &self.pauses else {
            return Some("pauses for a time that cannot be seen".to_owned());
        };
        let lengths = || pauses.between.iter().chain(&pauses.last);
        let longest: Vec<_> = lengths().map(|(_, most)| *most).collect();
        if longest.iter().all(|seconds| *seconds == 0.0) {
            return Some("no pause".to_owned());
        }
        let is_random = lengths().any(|(least, most)| least != most);
        let bound = if is_random { "up to " } else { "" };
        Some(format!("pauses {bound}{}", words::schedule(&longest)))
    }

    /// "3 tries in the OpenAI SDK".
    pub(super) fn title(&self) -> String {
        let tries = words::tries(self.attempts);
        match &self.origin.form {
            Form::Loop => format!("{tries} in a loop"),
            Form::Recursion => format!("{tries} by recursion"),
            Form::Library(library) => format!("{tries} in {}", library.title),
        }
    }
}
