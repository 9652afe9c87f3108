//! Requirements files, `pyproject.toml`, `Pipfile`, a script's header, and installed packages.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Declared, Manifests, file_name, lookup, values, version_of};
use crate::project::layout;

impl Manifests {
    pub(in crate::project) fn of_python(folder: &Path, names: &[String]) -> Self {
        let mut found = Self::default();
        let holds = |wanted: &str| names.iter().any(|name| name == wanted);
        let locks = names.iter().filter(|name| layout::is_python_lock(name));
        match (locks.clone()).max_by_key(|name| layout::lock_precedence(name)) {
            // Rye writes one of these for each group.
            Some(lock) if layout::is_requirements_lock(lock) => locks
                .filter(|name| layout::is_requirements_lock(name))
                .for_each(|name| found.read_lock(&folder.join(name))),
            Some(lock) => found.read_lock(&folder.join(lock)),
            None => {}
        }

        let (mut declared, mut seen) = (Vec::new(), Vec::new());
        for list in requirement_lists(folder, names) {
            declared.extend(found.requirements(&list, &mut seen));
        }
        if holds("pyproject.toml") {
            declared.extend(pyproject(&found.toml(&folder.join("pyproject.toml"))));
        }
        if holds("Pipfile") {
            let pipfile = found.toml(&folder.join("Pipfile"));
            for (section, is_optional) in [("packages", false), ("dev-packages", true)] {
                declared.extend(by_name(pipfile.get(section), "Pipfile", is_optional));
            }
        }
        let wheels = names.iter().filter(|name| name.ends_with(".dist-info"));
        if let [wheel] = wheels.clone().collect::<Vec<_>>()[..] {
            let path = folder.join(wheel).join("METADATA");
            let text = if path.exists() {
                found.text(&path)
            } else {
                String::new()
            };
            let headers = text.lines().take_while(|line| !line.is_empty());
            let required = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
            declared.extend(required.filter_map(|line| specifier(line, "METADATA", false)));
        } else {
            // Several of them are an installation.
            declared.extend(wheels.filter_map(|wheel| distribution(wheel, wheel)));
        }
        Self { declared, ..found }
    }

    /// `metadata` is what [`script_metadata`] found in the script at `path`.
    pub(in crate::project) fn of_script(path: &Path, metadata: &str) -> Self {
        let mut found = Self::default();
        let header = found.parse_toml(path, metadata);
        found.declared = listed(header.get("dependencies"), "the script's header", false);
        let lock = path.with_added_extension("lock");
        if lock.is_file() {
            found.read_lock(&lock);
        }
        found
    }

    /// A file in pip's format, with those that it includes.
    pub(super) fn requirements(&mut self, path: &Path, seen: &mut Vec<PathBuf>) -> Vec<Declared> {
        let mut declared = Vec::new();
        match path.canonicalize() {
            Ok(identity) if !identity.is_dir() && !seen.contains(&identity) => seen.push(identity),
            _ => return declared,
        }
        let source = file_name(path);
        for line in self.text(path).replace("\\\n", "").lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            let options = ["--requirement", "--constraint", "-r", "-c"];
            match options.iter().find_map(|option| line.strip_prefix(option)) {
                Some(other) => {
                    let other = other.trim_matches([' ', '\t', '=', '"', '\'']);
                    declared.extend(self.requirements(&path.with_file_name(other), seen));
                }
                None => declared.extend(specifier(line, &source, false)),
            }
        }
        declared
    }
}

/// The TOML in a script's `# /// script` block (PEP 723), on the lines where the script has it.
pub(in crate::project) fn script_metadata(text: &str) -> Option<String> {
    const OPENING: &str = "# /// script";
    let mut openings = memchr::memmem::find_iter(text.as_bytes(), OPENING);
    let start = openings.find(|&at| at == 0 || text[..at].ends_with('\n'))?;
    let mut lines = text[start..].lines().map(str::trim_end);
    lines.next().filter(|line| *line == OPENING)?;
    let comments: Vec<_> = lines.map_while(|line| line.strip_prefix('#')).collect();
    let end = comments.iter().position(|line| *line == " ///")?;
    Some("\n".repeat(super::line_at(text, start)) + &comments[..end].join("\n"))
}

/// The packages of the virtual environment in a folder.
pub(in crate::project) fn installed(folder: &Path) -> Vec<Declared> {
    let in_environment = |name: &str| {
        let environment = folder.join(name);
        // Windows has no folder for the version of Python.
        let mut libraries = listing(&environment.join("lib"));
        libraries.push(environment.join("Lib"));
        let entries = (libraries.iter()).flat_map(|it| listing(&it.join("site-packages")));
        let packages = entries.filter_map(|path| distribution(&file_name(&path), name));
        Some(packages.collect::<Vec<_>>()).filter(|packages| !packages.is_empty())
    };
    (layout::ENVIRONMENTS.into_iter().find_map(in_environment)).unwrap_or_default()
}

/// Reads `openai-1.9.0.dist-info`.
fn distribution(folder_name: &str, source: &str) -> Option<Declared> {
    let (name, version) = folder_name.strip_suffix(".dist-info")?.split_once('-')?;
    Some(Declared::new(name, version, source, false))
}

fn requirement_lists(folder: &Path, names: &[String]) -> Vec<PathBuf> {
    let mut lists = Vec::new();
    for name in names {
        if layout::is_requirements(name) {
            lists.push(folder.join(name));
        } else if layout::is_requirements_folder(name) {
            let paths = listing(&folder.join(name)).into_iter();
            lists.extend(paths.filter(|path| path.extension().is_some_and(|end| end == "txt")));
        }
    }
    lists.sort_by_key(|path| (!path.ends_with("requirements.txt"), path.clone()));
    lists
}

/// In order, and empty for what is no folder.
fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Reads `name[extra] (>=1, <2) ; marker --hash=..`.
fn specifier(line: &str, source: &str, is_optional: bool) -> Option<Declared> {
    let (line, marker) = line.split_once(';').unwrap_or((line, ""));
    let line = line.split("--").next()?.trim();
    let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))?;
    let (name, rest) = line.split_at(end);
    let rest = rest.split_once(']').map_or(rest, |(_, rest)| rest);
    let range = rest.replace([' ', '\t', '(', ')'], "");
    let is_conditional = is_optional || !marker.is_empty();
    range
        .starts_with(['<', '>', '=', '~', '!'])
        .then(|| Declared::new(name, &range, source, is_conditional))
}

fn pyproject(manifest: &Table) -> Vec<Declared> {
    const SOURCE: &str = "pyproject.toml";
    let at = |keys: &[&str]| lookup(manifest, keys);
    let mut declared = Vec::new();
    for keys in [
        &["tool", "uv", "override-dependencies"][..],
        &["project", "dependencies"],
        &["tool", "uv", "constraint-dependencies"],
    ] {
        declared.extend(listed(at(keys), SOURCE, false));
    }
    let extras = values(at(&["project", "optional-dependencies"]));
    for list in extras.chain(values(at(&["dependency-groups"]))) {
        declared.extend(listed(Some(list), SOURCE, true));
    }
    let poetry = |key| at(&["tool", "poetry", key]);
    declared.extend(by_name(poetry("dependencies"), SOURCE, false));
    let groups = values(poetry("group")).map(|group| group.get("dependencies"));
    for table in groups.chain([poetry("dev-dependencies")]) {
        declared.extend(by_name(table, SOURCE, true));
    }
    declared
}

/// A list of requirements in pip's spelling.
fn listed(list: Option<&Value>, source: &str, is_optional: bool) -> Vec<Declared> {
    let lines = list.and_then(Value::as_array).into_iter().flatten();
    (lines.filter_map(|line| specifier(line.as_str()?, source, is_optional))).collect()
}

/// A table from name to range, as Poetry and Pipenv have.
fn by_name(table: Option<&Value>, source: &str, is_optional: bool) -> Vec<Declared> {
    let mut declared = Vec::new();
    for (name, value) in table.and_then(Value::as_table).into_iter().flatten() {
        let choices = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let is_conditional = is_optional || choices.len() > 1;
        let ranges = choices.iter().filter_map(version_of);
        declared.extend(ranges.map(|range| Declared::new(name, range, source, is_conditional)));
    }
    declared
}
