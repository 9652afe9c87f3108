//! The explanations of the rules as files, for a hover to link to. They last as long as the server.

use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;
use tower_lsp_server::ls_types::Uri;

use crate::rules::Rule;
use crate::tables::Tables;

static FOLDER: Mutex<Option<TempDir>> = Mutex::new(None);

pub(super) fn link(rule: &Rule, tables: &Tables) -> Option<Uri> {
    let mut folder = FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    if folder.is_none() {
        *folder = TempDir::with_prefix("retrylint-").ok();
    }
    let path = folder.as_ref()?.path().join(format!("{}.md", rule.name));
    std::fs::write(&path, rule.explain(tables)).ok()?;
    Uri::from_file_path(path)
}

pub(super) fn remove() {
    FOLDER.lock().unwrap_or_else(PoisonError::into_inner).take();
}
