//! Works out fixes. Each is drafted from the syntax and the tables, and offered only if its trial passes.
//!
//! It takes an analysis and returns edits or new text: it reads and writes no file.

mod branch;
mod case;
mod draft;
mod limit;
mod names;
mod nested;
mod pause;
mod recipe;
mod removal;
mod request;
mod rounds;
mod spend_cap;
mod syntax;
mod trial;

use rayon::prelude::*;

pub(crate) use rounds::{Fixed, apply_all};

use crate::analysis::{Analysis, Report, guarded, on_workers};
use crate::finding::{Finding, Fix};
use crate::layer::Count;
use crate::project::Span;
use crate::rules::words;
use case::Case;
use draft::Draft;

/// The drafts of one finding that get a trial.
const MAX_TRIALS: usize = 6;

struct Fixer {
    rule: &'static str,
    /// It is meant to change only the pauses. The trial confirms that.
    may_be_safe: bool,
    /// The best first.
    drafts: for<'a> fn(&'a Case<'a>) -> Vec<Draft<'a>>,
}

/// In the order of application: removing a layer makes its other fixes needless, and a ceiling
/// belongs under the jitter.
const FIXERS: [Fixer; 9] = [
    Fixer::unsafely("nested-retry", nested::keep_one_layer),
    Fixer::unsafely("unbounded-retry", limit::add_limit),
    Fixer::unsafely("missed-overload", request::add_overload),
    Fixer::unsafely("retry-on-spend-cap", spend_cap::add_guard),
    Fixer::unsafely("missing-timeout", request::add_timeout),
    Fixer::safely("blocking-sleep", pause::await_sleep),
    Fixer::safely("sleep-after-last-attempt", pause::skip_last_pause),
    Fixer::safely("uncapped-backoff", pause::add_ceiling),
    Fixer::safely("missing-jitter", pause::add_jitter),
];

/// A fix, with the code that its trial rests on.
struct Offer {
    fix: Fix,
    footprint: Vec<Span>,
}

/// The finding's fix, if it has one that does no harm.
pub(crate) fn for_finding(analysis: &Analysis, finding: &Finding) -> Option<Fix> {
    on_workers(|| offer(analysis, finding)).map(|offer| offer.fix)
}

/// Gives every finding its fix.
pub(crate) fn attach(analysis: &Analysis, report: &mut Report) {
    on_workers(|| {
        let findings = report.findings.par_iter_mut().with_max_len(1);
        findings.for_each(|finding| finding.fix = offer(analysis, finding).map(|it| it.fix));
    });
    report.has_fixes = true;
}

/// Whether a fix is worth looking for, which costs nothing to say.
pub(crate) fn may_exist(finding: &Finding) -> bool {
    finding.fix.is_some() || Fixer::position(finding.rule).is_some()
}

fn offer(analysis: &Analysis, finding: &Finding) -> Option<Offer> {
    let offer = match &finding.fix {
        Some(fix) => Offer {
            footprint: fix.edits.iter().map(|edit| edit.span).collect(),
            fix: fix.clone(),
        },
        None => {
            let fixer = &FIXERS[Fixer::position(finding.rule)?];
            can_edit(analysis, finding.span).then_some(())?;
            // A fault here costs a fix, and the finding still stands.
            guarded(|| fixer.offer(&Case::new(analysis, finding)?))??
        }
    };
    (offer
        .fix
        .edits
        .iter()
        .all(|edit| can_edit(analysis, edit.span)))
    .then_some(offer)
}

/// A notebook's text does not lead back to its bytes, and excluded code is not ours to change.
fn can_edit(analysis: &Analysis, place: Span) -> bool {
    analysis.is_checked(place.file) && analysis.project().file(place.file).encode("").is_some()
}

impl Fixer {
    const fn safely(
        rule: &'static str,
        drafts: for<'a> fn(&'a Case<'a>) -> Vec<Draft<'a>>,
    ) -> Self {
        Self {
            rule,
            may_be_safe: true,
            drafts,
        }
    }

    const fn unsafely(
        rule: &'static str,
        drafts: for<'a> fn(&'a Case<'a>) -> Vec<Draft<'a>>,
    ) -> Self {
        Self {
            rule,
            may_be_safe: false,
            drafts,
        }
    }

    fn position(rule: &str) -> Option<usize> {
        FIXERS.iter().position(|fixer| fixer.rule == rule)
    }

    fn offer<'a>(&self, case: &'a Case<'a>) -> Option<Offer> {
        let mut drafts = (self.drafts)(case);
        drafts.retain_mut(|draft| draft.finish().is_some());
        drafts.dedup_by(|a, b| a.edits == b.edits);
        let (outcome, draft) = (drafts.into_iter().take(MAX_TRIALS))
            .find_map(|draft| Some((trial::run(&draft)?, draft)))?;
        let change = outcome.requests.map(|(before, after)| {
            let noun = if after == Count::Exactly(1) {
                "request"
            } else {
                "requests"
            };
            format!(" ({} → {} {noun})", count(before), count(after))
        });
        let files = draft.edits.iter().filter(|_| draft.is_file_wide);
        let files = files.map(|edit| Span {
            start: 0,
            end: u32::MAX,
            ..edit.span
        });
        Some(Offer {
            footprint: files.chain(outcome.footprint).collect(),
            fix: Fix {
                title: draft.title + &change.unwrap_or_default(),
                is_safe: self.may_be_safe && outcome.keeps_counts,
                edits: draft.edits,
            },
        })
    }
}

fn count(count: Count) -> String {
    match count {
        Count::Unknown => "unknown".to_owned(),
        known => words::count(known),
    }
}
