//! What is simulated again, and when that stops.

use std::sync::atomic::Ordering;

use tempfile::TempDir;

use super::{Analysis, Progress};
use crate::config::{Configs, Options, Source};
use crate::driver::Question;
use crate::project::FileId;
use crate::workspace::Workspace;

const APP: &str = "import requests

def fetch(url):
    for attempt in range(3):
        try:
            return requests.get(url)
        except requests.ConnectionError:
            pass
";

fn open() -> (TempDir, Analysis) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_owned();
    std::fs::write(root.join("app.py"), APP).unwrap();
    std::fs::write(root.join("other.py"), "size = 1\n").unwrap();
    let configs = Configs::new(root.clone(), Source::Isolated, Options::default()).unwrap();
    let opened = Workspace::new(configs, vec![root]).open(&[], &Question::default());
    (folder, opened.unwrap().remove(0))
}

fn simulations(analysis: &mut Analysis) -> usize {
    let progress = Progress::default();
    analysis.examine(&progress);
    progress.done.into_inner()
}

#[test]
fn an_interrupted_simulation_leaves_nothing_behind() {
    let (_folder, mut analysis) = open();
    let progress = Progress::default();
    progress.interrupt.store(1, Ordering::Relaxed);
    analysis.examine(&progress);
    assert_eq!(analysis.examined().count(), 0);
    assert_eq!(simulations(&mut analysis), 1);
    let report = analysis.report();
    assert_eq!((report.layers, report.problems.len()), (1, 0));
}

#[test]
fn a_comment_or_an_edit_to_what_was_not_read_costs_no_simulation() {
    let (_folder, mut analysis) = open();
    assert_eq!(simulations(&mut analysis), 1);
    for (file, text, expected) in [
        (1, "size = 2\n".to_owned(), 0),
        (0, APP.replace("try:", "try:  # once more\n"), 0),
        (0, APP.replace("try:", "try:  # again\n"), 0),
        (0, APP.replace("(3)", "(4)"), 1),
        (1, "from app import fetch\nfetch('a')\n".to_owned(), 1),
    ] {
        analysis.set_text(FileId(file), text.clone());
        assert_eq!(simulations(&mut analysis), expected, "{text}");
    }
}
