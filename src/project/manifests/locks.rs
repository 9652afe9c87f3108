//! Lock files.

use std::path::Path;

use serde_json::Value;

use super::{Declared, Manifests, file_name};
use crate::project::layout;

impl Manifests {
    pub(super) fn read_lock(&mut self, path: &Path) {
        let source = file_name(path);
        if layout::is_requirements_lock(&source) {
            let pins = self.requirements(path, &mut Vec::new());
            return self.locked.extend(pins);
        }
        let text = self.text(path);
        if source == "Pipfile.lock" {
            return self.read_pipenv_lock(path, &text);
        }
        let packages = toml_packages(&text, &source);
        if packages.is_empty() {
            // This tells a damaged file from one with nothing in it.
            self.parse_toml(path, &text);
        }
        self.locked.extend(packages);
    }

    fn read_pipenv_lock(&mut self, path: &Path, text: &str) {
        let sections: serde_json::Map<String, Value> = match serde_json::from_str(text) {
            Ok(sections) => sections,
            Err(_) if text.is_empty() => return,
            Err(error) => return self.note(path, Some(error.line()), "this is not valid JSON"),
        };
        let packages = sections.values().filter_map(Value::as_object).flatten();
        self.locked.extend(packages.filter_map(|(name, package)| {
            let version = package.get("version")?.as_str()?;
            Some(Declared::new(name, version, "Pipfile.lock", false))
        }));
    }
}

/// The packages of a Cargo, uv, Poetry, PDM or PEP 751 lock file. Tools write these files, one key
/// a line, and they run to megabytes, so they are searched rather than parsed.
fn toml_packages(text: &str, source: &str) -> Vec<Declared> {
    let package = |at: usize| {
        let lines = text[at..].lines().skip(1).map(str::trim);
        let keys = lines.take_while(|line| !line.starts_with('['));
        let value = |wanted: &str| {
            let mut pairs = keys.clone().filter_map(|line| line.split_once('='));
            let (_, value) = pairs.find(|(key, _)| key.trim_end() == wanted)?;
            value.split(['"', '\'']).nth(1)
        };
        Some(Declared::new(
            value("name")?,
            value("version")?,
            source,
            false,
        ))
    };
    let headers = memchr::memmem::find_iter(text.as_bytes(), "[[package");
    let is_package = |at: &usize| {
        let rest = &text[at + "[[package".len()..];
        rest.starts_with("]]") || rest.starts_with("s]]")
    };
    headers.filter(is_package).filter_map(package).collect()
}
