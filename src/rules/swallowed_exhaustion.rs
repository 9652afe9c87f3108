use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Swallowed;
use crate::project::Language;

pub(super) static RULE: Rule = Rule {
    name: "swallowed-exhaustion",
    severity: Severity::Warning,
    is_default: true,
    summary: "After the last failure the code goes on as if the call had worked",
    check: Check::Layer(&[Also::Reask, Also::UnknownTarget], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, swallowed) = subject.retried().find_map(|b| Some((b, b.swallowed?)))?;
    let (outcome, site) = match swallowed {
        Swallowed::ImplicitNone => (
            "the function falls off its end, and the error is lost",
            None,
        ),
        Swallowed::UnboundName(site) => ("a name that only success binds is read", Some(site)),
        Swallowed::ClaimsSuccess(site) => ("success is returned all the same", Some(site)),
        Swallowed::GoesOn(site) => ("the code goes on as if one had worked", Some(site)),
    };
    let help = match subject.layer.language {
        Language::Python => "raise the last error when the tries run out",
        Language::Rust => "return the last error when the tries run out",
    };
    let message = format!("when every try fails, {outcome}");
    Some(Report::on(behaviour, message, help).related(site, "reached after the last failure"))
}
