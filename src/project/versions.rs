//! Packages, and which version of a library each one uses.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use toml::Table;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::manifests::{self, Declared, Manifests, cargo, normalise};
use super::requirement::release;
use super::{Dependency, Language, Problem, layout};
use crate::tables::Tables;
use crate::tables::libraries::Library;

/// The files of one language under one manifest, or a script that lists its own dependencies.
#[derive(Debug)]
pub(crate) struct Package {
    pub(crate) root: PathBuf,
    pub(crate) language: Language,
    /// A crate's library name, with underscores.
    pub(crate) crate_name: Option<String>,
    /// They say which libraries are released together.
    pub(crate) tables: Arc<Tables>,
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
            tables: Arc::default(),
            folder: Arc::clone(folder),
            renames: OnceLock::new(),
        }
    }

    pub(super) fn is_in(&self, folder: &Arc<Folder>) -> bool {
        Arc::ptr_eq(&self.folder, folder)
    }

    /// The lock file, else a pin, else what is installed, else a range. A library that is released
    /// in step with another has that one's version, where it has none as exact of its own.
    pub(crate) fn dependency(&self, name: &str) -> Option<&Dependency> {
        let library = self.tables.libraries.by_name(self.language, name);
        let names = [name]
            .into_iter()
            .chain(library.into_iter().flat_map(Library::packages));
        let stated = names.filter_map(|name| self.stated(name));
        let stated = stated.min_by_key(|it| (!it.is_exact()).then(|| it.range().end));
        if stated.is_some_and(Dependency::is_exact) || self.language != Language::Python {
            return stated;
        }
        let name = normalise(name);
        let mut environments = self.folder.and_above().map(Folder::installed);
        let installed = environments.find(|packages| !packages.is_empty());
        let installed = installed.into_iter().flatten().find(|it| it.name == name);
        let installed = installed.map(|it| &it.dependency);
        installed.filter(|it| is_allowed(stated, it)).or(stated)
    }

    /// A hash of all that its manifests and its environment say.
    pub(crate) fn digest(&self) -> u128 {
        let mut hasher = Xxh3::new();
        for folder in self.folder.and_above() {
            hasher.update(&folder.digest(self.language).to_le_bytes());
        }
        hasher.digest128()
    }

    /// The manifests that apply to it and do not parse.
    pub(super) fn problems(&self) -> impl Iterator<Item = &Problem> {
        (self.folder.and_above()).flat_map(|folder| &folder.read(self.language).problems)
    }

    /// The lock file, else a pin, else a range. Each is looked for from the package's folder
    /// upwards, and a version further up counts only if the nearer range allows it.
    fn stated(&self, name: &str) -> Option<&Dependency> {
        let name = normalise(name);
        let is_it = |declared: &&Declared| declared.name == name;
        let mut nearer: Option<&Dependency> = None;
        for folder in self.folder.and_above() {
            let declared = folder.declared(self.language).iter().filter(is_it);
            let declared = most_telling(declared.collect());
            // A lock file overrules a range beside it, unless it holds several versions.
            let locked = folder.read(self.language).locked.iter().filter(is_it);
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

    /// Whether it depends on retrylint's own runtime.
    pub(crate) fn has_runtime(&self) -> bool {
        match self.language {
            Language::Python => {
                (self.folder.and_above()).any(|it| it.read(self.language).names_runtime)
            }
            Language::Rust => self.can_use_crate("retrylint", &[]),
        }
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

fn is_allowed(range: Option<&Dependency>, exact: &Dependency) -> bool {
    range.is_none_or(|range| range.range().contains(&exact.range().start))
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
    /// By language.
    manifests: [OnceLock<Manifests>; 2],
    digests: [OnceLock<u128>; 2],
    crates: OnceLock<Vec<Declared>>,
    installed: OnceLock<Vec<Declared>>,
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

    /// A script with a header runs in an environment of its own, so nothing around it applies.
    pub(super) fn of_script(path: &Path, metadata: &str) -> Arc<Self> {
        Arc::new(Self {
            path: path.parent().unwrap_or(path).to_owned(),
            manifests: [Manifests::of_script(path, metadata).into(), OnceLock::new()],
            installed: Vec::new().into(),
            ..Self::default()
        })
    }

    /// The folder whose package holds the files of a language at `path`.
    pub(super) fn nearest<'a>(
        folders: &'a [Arc<Self>],
        path: &Path,
        language: Language,
    ) -> &'a Arc<Self> {
        let mut around = Self::around(folders, path);
        around
            .find(|folder| folder.has_manifest(language))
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

    fn has_manifest(&self, language: Language) -> bool {
        (self.names.iter()).any(|name| layout::manifest_language(name) == Some(language))
    }

    fn read(&self, language: Language) -> &Manifests {
        self.manifests[language as usize].get_or_init(|| match language {
            Language::Python => Manifests::of_python(&self.path, &self.names),
            Language::Rust => Manifests::of_rust(&self.path, &self.names),
        })
    }

    fn digest(&self, language: Language) -> u128 {
        *self.digests[language as usize].get_or_init(|| {
            let installed = (language == Language::Python).then(|| self.installed());
            xxh3_128(format!("{:?}", (&self.path, self.read(language), installed)).as_bytes())
        })
    }

    fn declared(&self, language: Language) -> &[Declared] {
        match language {
            Language::Python => &self.read(language).declared,
            Language::Rust => self.crates.get_or_init(|| {
                let uses = self.crate_uses().into_iter();
                uses.filter_map(|used| used.declared).collect()
            }),
        }
    }

    fn installed(&self) -> &[Declared] {
        (self.installed).get_or_init(|| manifests::installed(&self.path))
    }

    fn crate_uses(&self) -> Vec<cargo::CrateUse<'_>> {
        let mut above = self.and_above().map(Self::cargo);
        let workspace = above.find(|manifest| manifest.contains_key("workspace"));
        cargo::crate_uses(self.cargo(), workspace)
    }

    fn cargo(&self) -> &Table {
        &self.read(Language::Rust).cargo
    }
}
