//! The worst case of each call path that has retries.

mod schedule;
mod steps;

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub(crate) use schedule::{Level, Schedule};
pub(crate) use steps::{Length, Step};

use crate::finding::Finding;
use crate::layer::subject::{Subject, subjects};
use crate::layer::{
    Behaviour, Count, Facts, Layer, Request, Role, ServerWait, Use, compare, rank, worst,
};
use crate::project::Span;
use crate::tables::providers::Target;

/// An outermost layer over one request, on its worst failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallPath<'a> {
    pub(crate) layer: &'a Layer,
    pub(crate) usage: &'a Use,
    pub(crate) behaviour: &'a Behaviour,
}

/// Worst first. One request may be sent to several providers, so they are chosen before its worst path is.
pub(crate) fn call_paths<'a>(
    facts: &[&'a Facts],
    is_chosen: &dyn Fn(&Request) -> bool,
) -> Vec<CallPath<'a>> {
    let mut by_request: BTreeMap<Span, Vec<Candidate>> = BTreeMap::new();
    let chosen = subjects(facts)
        .into_iter()
        .filter(|it| is_chosen(&it.usage.request));
    for candidate in chosen.filter_map(Candidate::new) {
        let request = candidate.path.usage.request.site;
        by_request.entry(request).or_default().push(candidate);
    }

    let mut paths = Vec::new();
    for rivals in by_request.values() {
        let outermost = rivals.iter().filter(|candidate| {
            !rivals
                .iter()
                .any(|rival| rival.covers(candidate) && !candidate.covers(rival))
        });
        paths.extend(outermost.map(|candidate| candidate.path));
    }

    // One path can be found from several definitions, or be set up in several ways.
    paths.sort_by(|a, b| a.key().cmp(&b.key()).then_with(|| a.worst_first(b)));
    paths.dedup_by_key(|path| path.key());
    paths.sort_by(CallPath::worst_first);
    paths
}

/// As JSON and `--provider` spell it.
pub(crate) fn target_name(target: Target) -> &'static str {
    match target {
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

impl CallPath<'_> {
    /// Whether a finding is about one of its layers, or about the place where its own is applied.
    pub(crate) fn has(&self, finding: &Finding) -> bool {
        let others = self.usage.behaviours.iter().flat_map(Behaviour::neighbours);
        let mut origins = others.map(|it| &it.origin).chain([&self.layer.origin]);
        self.usage.applied_at == Some(finding.span)
            || origins.any(|it| it.site == finding.span || it.extent == finding.extent)
    }

    fn key(&self) -> (Span, Span, Option<Span>, Span) {
        let usage = self.usage;
        let site = self.layer.origin.site;
        (usage.entry.1, site, usage.applied_at, usage.request.site)
    }

    pub(crate) fn worst_first(&self, other: &Self) -> Ordering {
        compare(other.behaviour, self.behaviour)
    }
}

/// A path that may turn out to be the lower part of another.
struct Candidate<'a> {
    path: CallPath<'a>,
    /// How often each layer stands beneath this one. A helper can be applied twice.
    beneath: BTreeMap<Span, usize>,
}

impl<'a> Candidate<'a> {
    fn new(subject: Subject<'a>) -> Option<Self> {
        let Subject { layer, usage } = subject;
        let target = usage.request.target;
        let is_unused_helper = subject.is_stand_in() && target == Target::Unknown;
        if layer.role == Role::Reconnect || target == Target::Local || is_unused_helper {
            return None;
        }

        let mut beneath = BTreeMap::new();
        for behaviour in &usage.behaviours {
            let sites = behaviour.inner.iter().map(|inner| inner.origin.site);
            for site in sites.clone() {
                let times = sites.clone().filter(|other| *other == site).count();
                let most = beneath.entry(site).or_default();
                *most = times.max(*most);
            }
        }
        let behaviours = usage.behaviours.iter();
        let behaviour = worst(behaviours.filter(|b| b.server_wait == ServerWait::Absent))?;
        let path = CallPath {
            layer,
            usage,
            behaviour,
        };
        Some(Self { path, beneath })
    }

    /// Whether `other`, which is over the same request, is part of this path.
    fn covers(&self, other: &Self) -> bool {
        let sends = |candidate: &Self| rank(candidate.path.behaviour.requests);
        // A function that is handed its client gets its count from its callers.
        let is_blind = |it: &Self| {
            it.path.layer.role == Role::Bare
                && it.path.behaviour.requests == Count::Unknown
                && it.beneath.is_empty()
        };
        if is_blind(self) || is_blind(other) {
            return !is_blind(self);
        }
        // A plain caller is a path of its own only if it sends more than the layer beneath it.
        match [self, other].map(|candidate| candidate.path.layer.role == Role::Bare) {
            [false, true] => {
                let is_same_call = self.path.behaviour.is_retried()
                    && !other.beneath.contains_key(&self.path.layer.origin.site);
                return is_same_call || sends(self) >= sends(other);
            }
            [true, false] if sends(self) <= sends(other) => return false,
            [true, true] => return false,
            _ => {}
        }
        let site = other.path.layer.origin.site;
        self.beneath.get(&site) > other.beneath.get(&site)
    }
}
