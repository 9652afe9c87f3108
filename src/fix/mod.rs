//! Works out fixes, from the layers, the syntax and the tables. No edited code is simulated: a fixer
//! shows from what is known of the code that its edit is right, or says why it cannot.
//!
//! A finding becomes a `case`, on which its rule's fixer writes a `draft`, with `names` and the tables'
//! `recipe`s. `effects` and `callers` answer its questions about the `code`. `rounds` applies them all.
//!
//! It takes an analysis and returns edits or new text: it reads and writes no file.

mod callers;
mod case;
mod code;
mod draft;
mod edits;
mod effects;
mod fixers;
mod imports;
mod names;
mod recipe;
mod rounds;
mod syntax;

use rayon::prelude::*;

pub(crate) use rounds::{Fixed, apply_all};

use crate::analysis::{Analysis, Report, guarded, on_workers};
use crate::finding::{Finding, Fix};
use crate::project::{FileId, Span};
use case::{Case, Context};
use draft::Draft;
use fixers::FIXERS;
use names::Import;

/// Why a finding has no fix, in words for the user.
type Refusal = &'static str;

const UNKNOWN_SHAPE: Refusal = "the code has a shape that this fix cannot edit";

/// A fix whose imports are not written yet, so that the fixes of one file can share them.
struct Offer {
    fix: Fix,
    imports: Vec<(FileId, Import)>,
    /// The code, beside its edits, that no other fix may change at the same time.
    claim: Option<Span>,
}

/// The finding's fix, if it has one that does no harm.
pub(crate) fn for_finding(analysis: &Analysis, finding: &Finding) -> Option<Fix> {
    on_workers(|| complete(&Context::new(analysis), finding)).ok()
}

/// Gives every finding its fix, or the reason why it has none.
pub(crate) fn attach(analysis: &Analysis, report: &mut Report) {
    let context = Context::new(analysis);
    on_workers(|| {
        report.findings.par_iter_mut().for_each(|finding| {
            let outcome = complete(&context, finding);
            finding.no_fix = outcome.as_ref().err().copied();
            finding.fix = outcome.ok();
        });
    });
    report.has_fixes = true;
}

/// Whether a fix is worth looking for, which costs nothing to say.
pub(crate) fn may_exist(finding: &Finding) -> bool {
    finding.fix.is_some() || fixers::position(finding.rule).is_some()
}

fn complete(context: &Context, finding: &Finding) -> Result<Fix, Refusal> {
    let Offer { fix, imports, .. } = offer(context, finding)?;
    let edits = imports::write(&context.code, fix.edits, imports).ok_or(UNKNOWN_SHAPE)?;
    Ok(Fix { edits, ..fix })
}

fn offer(context: &Context, finding: &Finding) -> Result<Offer, Refusal> {
    let offer = match &finding.fix {
        Some(fix) => Offer {
            fix: fix.clone(),
            imports: Vec::new(),
            claim: None,
        },
        // A fault here costs a fix, and the finding still stands.
        None => guarded(|| draft(context, finding))
            .ok_or("internal fault (this is a bug in retrylint)")??,
    };
    for file in offer.fix.edits.iter().map(|edit| edit.span.file) {
        if !context.analysis.is_checked(file) {
            return Err("the code to edit is excluded");
        }
        if context.analysis.project().file(file).encode("").is_none() {
            return Err("the file is a notebook, or cannot be saved again as it was");
        }
    }
    Ok(offer)
}

fn draft(context: &Context, finding: &Finding) -> Result<Offer, Refusal> {
    let fixer = &FIXERS[fixers::position(finding.rule).ok_or("this rule has no fix")?];
    let case = Case::new(context, finding).ok_or(UNKNOWN_SHAPE)?;
    let mut draft = Draft::new(&case);
    (fixer.write)(&mut draft).ok_or(draft.refusal)?;
    let edits = edits::merge(draft.edits)
        .filter(|edits| !edits.is_empty() && edits::keep_syntax(case.program, edits));
    Ok(Offer {
        fix: Fix {
            title: draft.title,
            is_safe: draft.is_safe,
            edits: edits.ok_or(UNKNOWN_SHAPE)?,
        },
        imports: draft.imports,
        claim: draft.claim,
    })
}
