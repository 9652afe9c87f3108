//! Turns findings and call paths into text. Each format has its own file.

pub(crate) mod budget;
pub(crate) mod explanation;
mod full;
mod github;
mod gitlab;
mod json;
mod junit;
mod lines;
pub(crate) mod outage;
mod place;
mod priorities;
mod sarif;
pub(crate) mod summary;

use std::fmt::Write;
use std::hash::Hash;
use std::path::Path;

use rustc_hash::FxHashMap;

pub(crate) use lines::statistics;
use place::escape_markup;
pub(crate) use place::{Place, printable};

use crate::analysis::{Analysis, Report};
use crate::finding::{Finding, Severity};
use crate::paths;
use crate::project::{Problem, Project, Span};
use crate::text::fingerprint;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// The code, with every place in the story
    #[default]
    Full,
    /// One line for each finding
    Concise,
    /// Findings and problems, for scripts
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub Actions annotations
    Github,
    /// A GitLab Code Quality report
    Gitlab,
    /// JUnit XML
    Junit,
}

/// What a run of `check` found, over all of its projects.
pub(crate) struct Results<'a> {
    /// Paths are given from here.
    pub(crate) directory: &'a Path,
    pub(crate) projects: &'a [(Analysis, Report)],
}

/// A finding, with what is needed to show it.
#[derive(Clone, Copy)]
struct Item<'a> {
    finding: &'a Finding,
    project: &'a Project,
    directory: &'a Path,
}

/// The formats for people hold colour codes, which the stream takes out where they are not wanted.
pub(crate) fn render(format: Format, results: &Results) -> String {
    match format {
        Format::Full => full::render(results),
        Format::Concise => lines::concise(results),
        Format::Json => json::render(results),
        Format::Sarif => sarif::render(results),
        Format::Github => github::render(results),
        Format::Gitlab => gitlab::render(results),
        Format::Junit => junit::render(results),
    }
}

impl Format {
    pub(crate) fn is_for_people(self) -> bool {
        matches!(self, Self::Full | Self::Concise)
    }
}

impl<'a> Results<'a> {
    fn items(&self) -> impl Iterator<Item = Item<'a>> {
        let directory = self.directory;
        self.projects.iter().flat_map(move |(analysis, report)| {
            report.findings.iter().map(move |finding| Item {
                finding,
                project: analysis.project(),
                directory,
            })
        })
    }

    /// Each problem, with its path as shown.
    fn problems(&self) -> impl Iterator<Item = (String, &'a Problem)> {
        let problems = self.projects.iter().flat_map(|it| &it.1.problems);
        problems.map(|problem| (paths::relative(self.directory, &problem.path), problem))
    }

    /// Each finding with a name for it that is unique in the run, and that stays when lines move.
    fn fingerprinted(&self) -> impl Iterator<Item = (Item<'a>, String)> {
        let mut seen = FxHashMap::<String, u32>::default();
        self.items().map(move |item| {
            let Finding { rule, function, .. } = item.finding;
            let file = &item.project.file(item.finding.span.file).path;
            let key = format!(
                "{}\0{function}\0{rule}",
                paths::relative(item.directory, file)
            );
            let count = seen.entry(key.clone()).or_default();
            *count += 1;
            (item, fingerprint(&format!("{key}\0{count}")))
        })
    }
}

impl Item<'_> {
    fn place(&self) -> Place {
        self.at(self.finding.span)
    }

    fn at(&self, span: Span) -> Place {
        Place::new(self.project, self.directory, span)
    }

    /// The whole story as plain lines, for formats that have one field for it.
    fn story(&self) -> String {
        let mut text = self.finding.message.clone();
        for related in &self.finding.related {
            let _ = write!(text, "\n{}: {}", self.at(related.span), related.message);
        }
        let _ = write!(text, "\nhelp: {}", self.finding.help);
        for note in &self.finding.notes {
            let _ = write!(text, "\nnote: {note}");
        }
        text
    }
}

pub(crate) fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

fn problem_severity(problem: &Problem) -> Severity {
    if problem.is_error() {
        Severity::Error
    } else {
        Severity::Warning
    }
}

/// The items that have the same key together, in the order of their first.
fn grouped_by<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut index_of) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for item in items {
        let index = *index_of.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// "1 file", "2 files".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
