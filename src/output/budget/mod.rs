//! Shows the worst case of each call path.

mod json;
mod mermaid;
mod tree;

use std::path::Path;

use super::Place;
use crate::budget::CallPath;
use crate::layer::{Count, Failure, Form, Neighbour, Origin, Role, Timeout};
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

/// One layer of a path.
struct Step<'a> {
    origin: &'a Origin,
    attempts: Count,
    /// It is the layer that the path was simulated from, whose pauses are known one by one.
    is_own: bool,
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

impl<'a> Budget<'a> {
    fn at(&self, span: Span) -> Place {
        Place::new(self.project, self.directory, span)
    }

    /// Outermost first.
    fn steps(&self) -> Vec<Step<'a>> {
        let CallPath {
            layer, behaviour, ..
        } = self.path;
        let other = |neighbour: &'a Neighbour| Step {
            origin: &neighbour.origin,
            attempts: neighbour.attempts,
            is_own: false,
        };
        let own = (layer.role != Role::Bare).then_some(Step {
            origin: &layer.origin,
            attempts: behaviour.attempts,
            is_own: true,
        });
        (behaviour.outer.iter().map(other).chain(own))
            .chain(behaviour.inner.iter().map(other))
            .collect()
    }

    fn target(&self) -> &'static str {
        match self.path.usage.request.target {
            Target::OpenAi => "openai",
            Target::Anthropic => "anthropic",
            Target::Gemini => "gemini",
            Target::OpenRouter => "openrouter",
            Target::Llm => "llm",
            Target::Remote => "remote",
            Target::Local => "local",
            Target::Unknown => "unknown",
        }
    }

    /// "15 requests and up to 5.4 min when every request gets 429".
    fn worst_case(&self) -> String {
        let behaviour = self.path.behaviour;
        let requests = match behaviour.requests {
            Count::Exactly(1) => "1 request".to_owned(),
            count => format!("{} requests", words::count(count)),
        };
        let time = match behaviour.seconds {
            None => "an unknown time".to_owned(),
            Some(seconds) if seconds.is_infinite() => "no limit on time".to_owned(),
            Some(seconds) => format!("up to {}", words::duration(seconds)),
        };
        let cause = match &behaviour.failure {
            Failure::Response(sample) => format!("every request gets {}", sample.label),
            Failure::Connection => "no request can connect".to_owned(),
            Failure::Timeout => "every request times out".to_owned(),
            Failure::CutStream => "every stream breaks".to_owned(),
            Failure::BadAnswer => "no answer parses".to_owned(),
            Failure::Unspecified => "every request fails".to_owned(),
        };
        format!("{requests} and {time} when {cause}")
    }

    /// "request to openai".
    fn request(&self) -> String {
        match self.path.usage.request.target {
            Target::Llm => "request to a model".to_owned(),
            Target::Remote | Target::Local | Target::Unknown => "request".to_owned(),
            _ => format!("request to {}", self.target()),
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

    /// "3 tries in the OpenAI SDK".
    fn title(&self) -> String {
        let tries = words::tries(self.attempts);
        match &self.origin.form {
            Form::Loop => format!("{tries} in a loop"),
            Form::Recursion => format!("{tries} by recursion"),
            Form::Library(library) => format!("{tries} in {}", library.title),
        }
    }
}
