//! The baseline: findings that a team has accepted for now, so that only new ones fail a run.

mod file;
mod pairing;
mod shape;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, Report};
use crate::finding::Finding;
use crate::layer::Count;
use crate::paths;

/// The file at a project's root that is used when no other is named.
pub(crate) const DEFAULT_NAME: &str = "retrylint-baseline.json";

#[derive(Debug)]
pub(crate) struct Baseline {
    /// Absolute.
    pub(crate) path: PathBuf,
    /// Sorted.
    entries: Vec<Entry>,
}

/// Covers one finding. It has no line number, so it survives edits around it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    /// From the baseline's own folder.
    pub(crate) path: String,
    pub(crate) function: String,
    pub(crate) rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    requests: Option<Requests>,
    /// Tells the code under another name. `None` in an entry from version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shape: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "`requests` must be a whole number or \"unbounded\""
)]
enum Requests {
    Number(u64),
    Word(Word),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Word {
    Unbounded,
}

/// The analysis's report, with the baselines followed to code that was moved or renamed.
pub(crate) fn report(analysis: &Analysis) -> Report {
    let mut report = analysis.report();
    for baseline in in_force([(analysis, &report)]) {
        let governed = |finding: &Finding| baseline.governs(analysis, finding);
        let mut moved = baseline.sift(analysis, &mut report, &governed, "the baseline accepts");
        report.baselined.append(&mut moved);
    }
    report
}

/// The entries that the run shows to cover nothing, for each baseline that has some.
///
/// `is_narrowed` says that a flag turned some rules off, so their entries are not known to be stale.
pub(crate) fn stale(
    projects: &[(Analysis, Report)],
    is_narrowed: bool,
) -> Vec<(&Baseline, Vec<&Entry>)> {
    // The code of a file that is gone may have moved to one that this run does not report on.
    let is_whole = projects.iter().all(|(analysis, _)| {
        let mut files = analysis.policies().map(|(file, _)| file);
        files.all(|file| analysis.is_reported(file) || !analysis.is_checked(file))
    });
    let mut stale = Vec::new();
    for baseline in in_force(projects.iter().map(|it| (&it.0, &it.1))) {
        let mut entries = baseline.unpaired(projects);
        entries.retain(|entry| {
            let file = baseline.file(entry);
            was_looked_for(&file, entry, projects, is_narrowed) || is_whole && !file.exists()
        });
        stale.extend((!entries.is_empty()).then_some((baseline, entries)));
    }
    stale
}

/// Whether this run would have met the finding of an entry for `file`.
pub(crate) fn was_looked_for(
    file: &Path,
    entry: &Entry,
    projects: &[(Analysis, Report)],
    is_narrowed: bool,
) -> bool {
    projects.iter().any(|(analysis, report)| {
        let id = analysis.project().find(file);
        id.filter(|&id| analysis.is_reported(id)).is_some_and(|id| {
            (!is_narrowed || analysis.policy(id).settings.is_enabled(&entry.rule, file))
                && report.problems.iter().all(|problem| problem.path != file)
        })
    })
}

/// The baselines of the files that are reported on or have findings.
pub(crate) fn in_force<'a, 'r>(
    projects: impl IntoIterator<Item = (&'a Analysis, &'r Report)>,
) -> Vec<&'a Baseline> {
    let mut by_path = BTreeMap::new();
    for (analysis, report) in projects {
        let files = analysis.policies().map(|(file, _)| file);
        let findings = report.findings.iter().chain(&report.baselined);
        let files = (files.filter(|file| analysis.is_reported(*file)))
            .chain(findings.map(|finding| finding.span.file));
        for baseline in files.filter_map(|file| analysis.policy(file).baseline.as_deref()) {
            by_path.insert(baseline.path.as_os_str(), baseline);
        }
    }
    by_path.into_values().collect()
}

impl Baseline {
    pub(crate) fn empty(path: PathBuf) -> Self {
        Self::new(path, Vec::new())
    }

    pub(crate) fn new(path: PathBuf, mut entries: Vec<Entry>) -> Self {
        entries.sort();
        Self { path, entries }
    }

    /// For each of one file's findings, whether an entry under the same names covers it.
    pub(crate) fn covers(&self, file: &Path, findings: &[Finding]) -> Vec<bool> {
        let path = paths::relative(self.folder(), file);
        let start = self.entries.partition_point(|entry| entry.path < path);
        let end = self.entries.partition_point(|entry| entry.path <= path);
        let entries = &self.entries[start..end];
        let wanted: Vec<_> = findings
            .iter()
            .map(|it| Entry::without_shape(path.clone(), it))
            .collect();
        let pairs = pairing::pair(entries, &wanted, &|_| false)
            .into_iter()
            .zip(&wanted);
        (pairs.map(|(at, finding)| at.is_some_and(|at| entries[at].allows(finding)))).collect()
    }

    /// Takes out the `governed` findings that an entry covers. One whose count has grown stays, with
    /// a note that starts with `lead`.
    pub(crate) fn sift(
        &self,
        analysis: &Analysis,
        report: &mut Report,
        governed: &dyn Fn(&Finding) -> bool,
        lead: &str,
    ) -> Vec<Finding> {
        let (wanted, pairs) = self.pair(analysis, report, governed);
        let baselined = report.baselined.iter().filter(|it| governed(it)).count();
        let mut pairs = pairs.into_iter().zip(wanted).skip(baselined);
        let is_covered = |finding: &mut Finding| {
            let Some((Some(at), now)) = governed(finding).then(|| pairs.next()).flatten() else {
                return false;
            };
            let entry = &self.entries[at];
            if let Some((before, now)) = entry.requests.zip(now.requests).filter(|it| it.0 < it.1) {
                (finding.notes).push(format!(
                    "{lead} a request count of {before}, and it is now {now}"
                ));
            }
            // Under its own names `covers` has decided, with all of the file's findings in view.
            let is_moved = (&entry.path, &entry.function) != (&now.path, &now.function);
            entry.allows(&now) && (is_moved || !self.governs(analysis, finding))
        };
        report.findings.extract_if(.., is_covered).collect()
    }

    /// The entries that no finding of the run belongs to.
    pub(crate) fn unpaired(&self, projects: &[(Analysis, Report)]) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().map(Some).collect();
        for (analysis, report) in projects {
            let (_, pairs) = self.pair(analysis, report, &|it| self.governs(analysis, it));
            pairs
                .into_iter()
                .flatten()
                .for_each(|at| entries[at] = None);
        }
        entries.into_iter().flatten().collect()
    }

    /// The `governed` findings as entries, the baselined first, and the index of the entry of each.
    fn pair(
        &self,
        analysis: &Analysis,
        report: &Report,
        governed: &dyn Fn(&Finding) -> bool,
    ) -> (Vec<Entry>, Vec<Option<usize>>) {
        let findings = (report.baselined.iter().chain(&report.findings)).filter(|it| governed(it));
        let wanted: Vec<_> = findings.map(|it| self.entry(analysis, it)).collect();
        let is_gone = |entry: &Entry| {
            let path = self.file(entry);
            match analysis.project().find(&path) {
                Some(file) => !shape::defines(&analysis.program, file, &entry.function),
                None => !path.exists(),
            }
        };
        let pairs = pairing::pair(&self.entries, &wanted, &is_gone);
        (wanted, pairs)
    }

    pub(crate) fn governs(&self, analysis: &Analysis, finding: &Finding) -> bool {
        let baseline = &analysis.policy(finding.span.file).baseline;
        baseline.as_ref().is_some_and(|it| it.path == self.path)
    }

    /// The entry that would cover a finding.
    pub(crate) fn entry(&self, analysis: &Analysis, finding: &Finding) -> Entry {
        let file = &analysis.project().file(finding.span.file).path;
        Entry::of(paths::relative(self.folder(), file), analysis, finding)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The absolute path of an entry's file.
    pub(crate) fn file(&self, entry: &Entry) -> PathBuf {
        paths::absolute(self.folder(), Path::new(&entry.path))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

impl Entry {
    pub(crate) fn of(path: String, analysis: &Analysis, finding: &Finding) -> Self {
        Self {
            shape: Some(shape::of(&analysis.program, finding)),
            ..Self::without_shape(path, finding)
        }
    }

    fn without_shape(path: String, finding: &Finding) -> Self {
        Self {
            path,
            function: finding.function.clone(),
            rule: finding.rule.to_owned(),
            requests: match finding.requests {
                Some(Count::Exactly(count) | Count::About(count)) => Some(Requests::Number(count)),
                Some(Count::Unbounded) => Some(Requests::Word(Word::Unbounded)),
                Some(Count::Unknown) | None => None,
            },
            shape: None,
        }
    }

    /// Whether the count of its finding has not grown.
    fn allows(&self, finding: &Self) -> bool {
        match (self.requests, &self.shape) {
            (Some(accepted), _) => finding.requests <= Some(accepted),
            // A count that was not known is taken to have grown only once it has no bound.
            (None, Some(_)) => finding.requests != Some(Requests::Word(Word::Unbounded)),
            (None, None) => true,
        }
    }
}

impl fmt::Display for Requests {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(count) => write!(f, "{count}"),
            Self::Word(Word::Unbounded) => f.write_str("unbounded"),
        }
    }
}
