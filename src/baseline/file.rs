//! The baseline's file.

use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use super::{Baseline, Entry};
use crate::paths;
use crate::save::Replacement;

/// Version 1 had no `shape`, and `requests` only for the rules that are about a count.
const VERSION: u64 = 2;

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Deserialize)]
struct Body {
    findings: Vec<Entry>,
}

impl Baseline {
    /// Messages give the path from `directory`.
    pub(crate) fn read(path: &Path, directory: &Path) -> Result<Self> {
        let shown = paths::relative(directory, path);
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("the baseline {shown} does not exist; `--write-baseline` creates it")
            }
            read => read.with_context(|| format!("cannot read the baseline {shown}"))?,
        };
        let entries = parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|(line, message)| anyhow!("{shown}:{line}: {message}"))?;
        Ok(Self::new(path.to_owned(), entries))
    }

    pub(crate) fn write(&self) -> io::Result<()> {
        fs::create_dir_all(self.folder())?;
        Replacement::write(&self.path, self.render()?.as_bytes())?.commit()
    }

    /// One entry a line, so that a diff shows each finding that comes or goes.
    fn render(&self) -> serde_json::Result<String> {
        let mut text = format!("{{\n  \"version\": {VERSION},\n  \"findings\": [");
        for (index, entry) in self.entries.iter().enumerate() {
            text += if index == 0 { "\n    " } else { ",\n    " };
            text += &serde_json::to_string(entry)?;
        }
        Ok(text + "\n  ]\n}\n")
    }
}

/// An error is a line and a message.
fn parse(text: &str) -> Result<Vec<Entry>, (usize, String)> {
    let line_of = |part: &str| text.lines().position(|line| line.contains(part));
    let damaged = |error: serde_json::Error| {
        let cause = error.to_string();
        let cause = match line_of("<<<<<<< ") {
            Some(_) => "it holds a merge conflict",
            None => cause.split(" at line ").next().unwrap_or_default(),
        };
        let mend = "restore it from version control, or delete it and run `--write-baseline`";
        (
            error.line(),
            format!("the baseline is damaged: {cause}; {mend}"),
        )
    };
    let Header { version } = serde_json::from_str(text).map_err(damaged)?;
    if !(1..=VERSION).contains(&version) {
        let line = line_of("\"version\"").unwrap_or_default() + 1;
        let message = format!(
            "the baseline has version {version} and this retrylint reads up to {VERSION}; \
             upgrade retrylint"
        );
        return Err((line, message));
    }
    let Body { findings } = serde_json::from_str(text).map_err(damaged)?;
    Ok(findings)
}
