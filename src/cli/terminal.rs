//! Standard output, standard error and the progress bar.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::analysis::Progress;

/// A shorter run is over before anyone wonders about it.
const BAR_DELAY: Duration = Duration::from_millis(500);
const BAR_TICK: Duration = Duration::from_millis(100);

/// Writes text for people, keeping its colours only for a terminal that wants them.
pub(super) fn print(text: &str) -> Result<()> {
    write_all(anstream::stdout().lock(), text)
}

/// Writes a command's result to `file`, else to standard output.
pub(super) fn deliver(text: &str, is_for_people: bool, file: Option<&Path>) -> Result<()> {
    match file {
        Some(file) if is_for_people => save(&anstream::adapter::strip_str(text).to_string(), file),
        Some(file) => save(text, file),
        None if is_for_people => print(text),
        None => write_all(io::stdout().lock(), text),
    }
}

/// Writes a line to standard error.
pub(super) fn say(line: &str) {
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// Runs `work`, with a bar on a terminal if it takes long.
pub(super) fn with_progress<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    if !io::stderr().is_terminal() {
        return work(progress);
    }
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        scope.spawn(move || draw_bar(progress, &ended));
        work(progress)
    })
}

fn draw_bar(progress: &Progress, ended: &Receiver<()>) {
    let runs_on_for = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !runs_on_for(BAR_DELAY) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} checking {wide_bar} {pos}/{len} functions");
    let bar = ProgressBar::new(0).with_style(style.expect("the template should be valid"));
    while runs_on_for(BAR_TICK) {
        bar.set_length(progress.total.load(Ordering::Relaxed) as u64);
        bar.set_position(progress.done.load(Ordering::Relaxed) as u64);
    }
    bar.finish_and_clear();
}

fn write_all(mut stream: impl Write, text: &str) -> Result<()> {
    match (stream.write_all(text.as_bytes())).and_then(|()| stream.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

fn save(text: &str, file: &Path) -> Result<()> {
    (file.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(file, text))
        .with_context(|| format!("cannot write {}", file.display()))
}
