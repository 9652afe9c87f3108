//! Reads what lock files and manifests say about libraries. What cannot be read says nothing.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::decode::read_plain;
use super::{Dependency, layout};

/// One mention of a library.
#[derive(Clone, Debug)]
pub(super) struct Declared {
    /// As [`normalise`] spells it.
    pub(super) name: String,
    pub(super) dependency: Dependency,
    /// It holds only for an extra, a group or some platforms.
    pub(super) is_conditional: bool,
}

/// One spelling for all the ways of writing a package's name.
pub(super) fn normalise(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// The packages of a Cargo, uv, Poetry, PDM or PEP 751 lock file. Tools write these files, one key
/// a line, and they run to megabytes, so they are searched rather than parsed.
pub(super) fn locked(path: &Path) -> Vec<Declared> {
    let text = read_plain(path).unwrap_or_default();
    let source = file_name(path);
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
            &source,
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

/// What a folder's Python manifests declare, the most telling file first.
pub(super) fn python(folder: &Path, names: &[String]) -> Vec<Declared> {
    let mut lists: Vec<PathBuf> = Vec::new();
    let mut wheels = Vec::new();
    for name in names {
        if layout::is_requirements(name) {
            lists.push(folder.join(name));
        } else if name.ends_with(".dist-info") {
            wheels.push(name);
        } else if name == "requirements" {
            let listing = folder.join(name).read_dir().into_iter().flatten().flatten();
            let paths = listing.map(|entry| entry.path());
            lists.extend(paths.filter(|path| path.extension().is_some_and(|end| end == "txt")));
        }
    }
    lists.sort_by_key(|path| (!path.ends_with("requirements.txt"), path.clone()));
    let (mut declared, mut seen) = (Vec::new(), Vec::new());
    for list in &lists {
        requirements(list, &mut seen, &mut declared);
    }
    declared.extend(pyproject(&read_toml(&folder.join("pyproject.toml"))));
    if let [wheel] = wheels[..] {
        let text = read_plain(&folder.join(wheel).join("METADATA")).unwrap_or_default();
        let headers = text.lines().take_while(|line| !line.is_empty());
        let required = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
        declared.extend(required.filter_map(|line| specifier(line, "METADATA", false)));
    } else {
        // Several of them are an installation, and each is named after what is installed.
        declared.extend(wheels.iter().filter_map(|wheel| {
            let (name, version) = wheel.strip_suffix(".dist-info")?.split_once('-')?;
            Some(Declared::new(name, version, wheel, false))
        }));
    }
    declared
}

fn requirements(path: &Path, seen: &mut Vec<PathBuf>, declared: &mut Vec<Declared>) {
    let Ok(identity) = path.canonicalize() else {
        return;
    };
    if seen.contains(&identity) {
        return;
    }
    seen.push(identity);
    let text = read_plain(path).unwrap_or_default();
    let source = file_name(path);
    for line in text.replace("\\\n", "").lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let options = ["--requirement", "--constraint", "-r", "-c"];
        match options.iter().find_map(|option| line.strip_prefix(option)) {
            Some(other) => {
                let other = other.trim_matches([' ', '\t', '=', '"', '\'']);
                requirements(&path.with_file_name(other), seen, declared);
            }
            None => declared.extend(specifier(line, &source, false)),
        }
    }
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
    let required = at(&["project", "dependencies"]).map(|list| (list, false));
    let optional = values(at(&["project", "optional-dependencies"]))
        .chain(values(at(&["dependency-groups"])))
        .map(|list| (list, true));
    let mut declared = Vec::new();
    for (list, is_optional) in required.into_iter().chain(optional) {
        let lines = list.as_array().into_iter().flatten();
        declared.extend(lines.filter_map(|line| specifier(line.as_str()?, SOURCE, is_optional)));
    }
    let main = at(&["tool", "poetry", "dependencies"]).map(|table| (table, false));
    let groups = values(at(&["tool", "poetry", "group"]))
        .filter_map(|group| Some((group.get("dependencies")?, true)));
    for (table, is_optional) in main.into_iter().chain(groups) {
        for (name, value) in table.as_table().into_iter().flatten() {
            let choices = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            let is_conditional = is_optional || choices.len() > 1;
            let ranges = choices.iter().filter_map(version_of);
            declared.extend(ranges.map(|range| Declared::new(name, range, SOURCE, is_conditional)));
        }
    }
    declared
}

/// One line of a `Cargo.toml`'s dependencies.
pub(super) struct CrateUse<'a> {
    /// What the code calls it.
    pub(super) key: &'a str,
    /// The crate's own name, where that differs.
    pub(super) package: Option<&'a str>,
    pub(super) declared: Option<Declared>,
}

/// A crate's dependencies, with those that it takes from its workspace filled in.
pub(super) fn cargo<'a>(manifest: &'a Table, workspace: Option<&'a Table>) -> Vec<CrateUse<'a>> {
    let targets = values(manifest.get("target")).filter_map(Value::as_table);
    let mut uses = Vec::new();
    for section in [manifest].into_iter().chain(targets) {
        for kind in ["dependencies", "build-dependencies", "dev-dependencies"] {
            for (key, value) in section
                .get(kind)
                .and_then(Value::as_table)
                .into_iter()
                .flatten()
            {
                let inherited = value
                    .get("workspace")
                    .and_then(|_| lookup(workspace?, &["workspace", "dependencies", key]));
                let value = inherited.unwrap_or(value);
                let package = value.get("package").and_then(Value::as_str);
                let declared = version_of(value).map(|range| {
                    let name = package.unwrap_or(key);
                    Declared::new(name, range, "Cargo.toml", kind != "dependencies")
                });
                uses.push(CrateUse {
                    key,
                    package,
                    declared,
                });
            }
        }
    }
    uses
}

pub(super) fn read_toml(path: &Path) -> Table {
    let text = read_plain(path).unwrap_or_default();
    text.parse().unwrap_or_default()
}

pub(super) fn lookup<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn values(table: Option<&Value>) -> impl Iterator<Item = &Value> {
    table
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(Table::values)
}

fn version_of(value: &Value) -> Option<&str> {
    value.get("version").unwrap_or(value).as_str()
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Declared {
    fn new(name: &str, requirement: &str, source: &str, is_conditional: bool) -> Self {
        let mut dependency = Dependency {
            requirement: requirement.to_owned(),
            source: source.to_owned(),
        };
        if requirement.starts_with("==") && !requirement.contains(',') && dependency.is_exact() {
            dependency.requirement = requirement.trim_start_matches('=').to_owned();
        }
        Self {
            name: normalise(name),
            dependency,
            is_conditional,
        }
    }
}
