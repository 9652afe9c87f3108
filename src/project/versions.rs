//! Packages, and which version of a library each one uses. Nothing is read until it is asked for.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use toml::Table;

use super::manifests::{self, Declared, normalise};
use super::requirement::release;
use super::{Dependency, Language, layout};

/// The files of one language under one manifest.
#[derive(Debug)]
pub(crate) struct Package {
    pub(crate) root: PathBuf,
    pub(crate) language: Language,
    /// A crate's library name, with underscores.
    pub(crate) crate_name: Option<String>,
    folder: Arc<Folder>,
    renames: OnceLock<FxHashMap<String, String>>,
}

impl Package {
    pub(super) fn new(folder: &Arc<Folder>, language: Language) -> Self {
        let name_in = |section| manifests::lookup(folder.cargo(), &[section, "name"])?.as_str();
        let crate_name = (language == Language::Rust)
            .then(|| name_in("lib").or_else(|| name_in("package")))
            .flatten();
        Self {
            root: folder.path.clone(),
            language,
            crate_name: crate_name.map(|name| name.replace('-', "_")),
            folder: Arc::clone(folder),
            renames: OnceLock::new(),
        }
    }

    pub(super) fn is_in(&self, folder: &Arc<Folder>) -> bool {
        Arc::ptr_eq(&self.folder, folder)
    }

    /// The lock file, else a pin, else a range. Each is looked for from the package's folder
    /// upwards, and a version further up counts only if the nearer range allows it.
    pub(crate) fn dependency(&self, name: &str) -> Option<&Dependency> {
        let name = normalise(name);
        let is_it = |declared: &&Declared| declared.name == name;
        let mut nearer: Option<&Dependency> = None;
        for folder in self.folder.and_above() {
            let declared = folder.declared(self.language).iter().filter(is_it);
            let declared = most_telling(declared.collect());
            // A lock file overrules a range beside it, unless it holds several versions.
            let is_allowed = |range: Option<&Dependency>, exact: &Dependency| {
                range.is_none_or(|range| range.range().contains(&exact.range().start))
            };
            let locked = folder.locked(self.language).iter().filter(is_it);
            let locked = locked
                .map(|locked| &locked.dependency)
                .filter(|locked| is_allowed(nearer, locked))
                .max_by_key(|locked| (is_allowed(declared, locked), release(&locked.requirement)));
            let pin = declared.filter(|pin| pin.is_exact() && is_allowed(nearer, pin));
            if let Some(exact) = locked.or(pin) {
                return Some(exact);
            }
            nearer = nearer.or(declared);
        }
        nearer
    }

    /// Whether all of the package's code can use a crate, with one of `features` if any are given.
    pub(crate) fn can_use_crate(&self, name: &str, features: &[String]) -> bool {
        let Some(own) = manifests::lookup(self.folder.cargo(), &["dependencies", name]) else {
            return false;
        };
        let mut above = self
            .folder
            .and_above()
            .filter(|_| own.get("workspace").is_some());
        let inherited = above
            .find_map(|it| manifests::lookup(it.cargo(), &["workspace", "dependencies", name]));
        let setting = |key: &'static str| {
            [Some(own), inherited]
                .into_iter()
                .filter_map(move |it| it?.get(key))
        };
        let is_on = |feature: &String| {
            let mut listed = setting("features")
                .filter_map(toml::Value::as_array)
                .flatten();
            listed.any(|it| it.as_str() == Some(feature))
                || feature == "default"
                    && setting("default-features").all(|it| it.as_bool() != Some(false))
        };
        setting("optional").all(|it| it.as_bool() != Some(true))
            && setting("package").next().is_none()
            && (features.is_empty() || features.iter().any(is_on))
    }

    /// The crate behind a name that `Cargo.toml` gives with `package = ".."`. Both have underscores.
    pub(crate) fn renamed_crate(&self, name: &str) -> Option<&str> {
        let renames = self.renames.get_or_init(|| {
            let in_code = |name: &str| name.replace('-', "_");
            let uses = self.folder.crate_uses().into_iter();
            uses.filter_map(|used| Some((in_code(used.key), in_code(used.package?))))
                .collect()
        });
        renames.get(name).map(String::as_str)
    }
}

/// A pin before a range. Ranges that always hold narrow each other; conditional ones are alternatives.
fn most_telling(declared: Vec<&Declared>) -> Option<&Dependency> {
    let best = declared.into_iter().min_by_key(|declared| {
        let (is_range, end) = (
            !declared.dependency.is_exact(),
            declared.dependency.range().end,
        );
        let newest_first = declared.is_conditional.then_some(Reverse(end));
        (is_range, newest_first, is_range.then_some(end))
    });
    best.map(|declared| &declared.dependency)
}

/// A folder with manifests. The packages below it share what was read from them.
#[derive(Debug, Default)]
pub(super) struct Folder {
    path: PathBuf,
    names: Vec<String>,
    parent: Option<Arc<Folder>>,
    cargo: OnceLock<Table>,
    /// By language.
    declared: [OnceLock<Vec<Declared>>; 2],
    locked: [OnceLock<Vec<Declared>>; 2],
}

impl Folder {
    /// The folders in path order, the root first.
    pub(super) fn link(root: &Path, mut found: Vec<(PathBuf, Vec<String>)>) -> Vec<Arc<Self>> {
        found.sort();
        if found.first().is_none_or(|(path, _)| path != root) {
            found.insert(0, (root.to_owned(), Vec::new()));
        }
        let mut folders: Vec<Arc<Self>> = Vec::new();
        for (path, names) in found {
            let parent = Self::around(&folders, &path).next().cloned();
            folders.push(Arc::new(Self {
                path,
                names,
                parent,
                ..Self::default()
            }));
        }
        folders
    }

    /// The folder whose package holds the files of a language at `path`.
    pub(super) fn nearest<'a>(
        folders: &'a [Arc<Self>],
        path: &Path,
        language: Language,
    ) -> &'a Arc<Self> {
        let mut around = Self::around(folders, path);
        around
            .find(|folder| folder.manifests(language).next().is_some())
            .unwrap_or(&folders[0])
    }

    fn around<'a>(folders: &'a [Arc<Self>], path: &Path) -> impl Iterator<Item = &'a Arc<Self>> {
        path.ancestors().filter_map(|path| {
            let index = folders.binary_search_by(|folder| folder.path.as_path().cmp(path));
            Some(&folders[index.ok()?])
        })
    }

    fn and_above(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |folder| folder.parent.as_deref())
    }

    fn manifests(&self, language: Language) -> impl Iterator<Item = &String> {
        let names = self.names.iter();
        names.filter(move |name| layout::manifest_language(name) == Some(language))
    }

    fn locked(&self, language: Language) -> &[Declared] {
        self.locked[language as usize].get_or_init(|| {
            // In reverse order of name: uv, then PEP 751, then Poetry.
            let lock = self
                .manifests(language)
                .filter(|name| layout::is_lock(name))
                .last();
            lock.map_or_else(Vec::new, |name| manifests::locked(&self.path.join(name)))
        })
    }

    fn declared(&self, language: Language) -> &[Declared] {
        self.declared[language as usize].get_or_init(|| match language {
            Language::Python => manifests::python(&self.path, &self.names),
            Language::Rust => {
                let uses = self.crate_uses().into_iter();
                uses.filter_map(|used| used.declared).collect()
            }
        })
    }

    fn crate_uses(&self) -> Vec<manifests::CrateUse<'_>> {
        let mut above = self.and_above().map(Self::cargo);
        let workspace = above.find(|manifest| manifest.contains_key("workspace"));
        manifests::cargo(self.cargo(), workspace)
    }

    fn cargo(&self) -> &Table {
        self.cargo
            .get_or_init(|| manifests::read_toml(&self.path.join("Cargo.toml")))
    }
}
