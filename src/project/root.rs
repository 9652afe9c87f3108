//! Finds the project around a path.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::{Language, layout};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Root {
    pub(super) path: PathBuf,
    pub(super) reach: Reach,
}

/// How much of a folder belongs to the project, beside the paths that were named. The widest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Everything,
    /// What a script there can import: the modules and packages beside it.
    Importable,
    /// Only the packages that hold a named path.
    NamedPackages,
    Nothing,
}

/// Each project's root, with the paths that lie in it.
pub(super) fn group(
    paths: &[PathBuf],
    force_exclude: bool,
    shared: &[PathBuf],
) -> Vec<(Root, Vec<PathBuf>)> {
    // A hook names many files in few folders.
    let mut by_folder = BTreeMap::<(&Path, bool), Vec<PathBuf>>::new();
    for path in paths {
        let is_folder = path.is_dir();
        let folder = path.parent().filter(|_| !is_folder).unwrap_or(path);
        let named = by_folder.entry((folder, is_folder)).or_default();
        named.push(path.clone());
    }
    let mut by_root = BTreeMap::<Root, Vec<PathBuf>>::new();
    for ((folder, is_named), named) in by_folder {
        let root = match declared_root(folder, force_exclude, shared) {
            Some(path) => Root {
                path: path.to_owned(),
                reach: Reach::Everything,
            },
            None => import_root(folder, is_named, shared),
        };
        by_root.entry(root).or_default().extend(named);
    }
    let mut groups: Vec<(Root, Vec<PathBuf>)> = Vec::new();
    for (root, named) in by_root {
        match groups.last_mut() {
            Some((outer, paths))
                if outer.reach == Reach::Everything && root.path.starts_with(&outer.path) =>
            {
                paths.extend(named);
            }
            _ => groups.push((root, named)),
        }
    }
    groups
}

/// The paths of a full run that covers an editor's file: its project's root, and the workspace folder
/// if that lies inside. A file with no project of its own is named alone.
pub(crate) fn paths_to_open(file: &Path, workspace: Option<&Path>) -> Vec<PathBuf> {
    let shared = shared_folders();
    let Some(folder) = file.parent().filter(|_| Language::of(file).is_some()) else {
        return vec![file.to_owned()];
    };
    let declared = declared_root(folder, true, &shared);
    let workspace = workspace.filter(|workspace| {
        let holds_root = declared.is_some_and(|root| root.starts_with(workspace));
        !holds_root && !is_shared(workspace, &shared) && workspace.is_dir()
    });
    let mut paths = match (workspace, declared) {
        (Some(workspace), _) => {
            let root = declared_root(workspace, false, &shared).unwrap_or(workspace);
            vec![root.to_owned(), workspace.to_owned()]
        }
        (None, Some(root)) => vec![root.to_owned()],
        (None, None) => match import_root(folder, false, &shared) {
            root if root.reach == Reach::Everything && root.path.is_dir() => vec![root.path],
            _ => vec![file.to_owned()],
        },
    };
    paths.dedup();
    paths
}

/// The nearest repository, else the outermost folder with a manifest, so that a monorepo is one project.
fn declared_root<'a>(
    folder: &'a Path,
    force_exclude: bool,
    shared: &[PathBuf],
) -> Option<&'a Path> {
    let mut outermost = None;
    for folder in folder.ancestors() {
        // A sample project kept among the tests is a project of its own to someone who names it.
        let leaves_sample = !force_exclude
            && outermost.is_some()
            && folder.file_name().is_some_and(layout::is_test_folder);
        if is_shared(folder, shared) || leaves_sample {
            break;
        }
        let holds = |name: &&str| folder.join(name).exists();
        if layout::REPOSITORY_MARKERS.iter().any(holds) {
            return Some(folder);
        }
        if MANIFESTS.iter().any(holds) {
            outermost = Some(folder);
        }
    }
    // A package may keep a requirements file, or a module called `setup`, among its modules.
    outermost.map(|folder| {
        let above = above_packages(folder);
        let is_module_folder = above != folder && folder.parent() != Some(above);
        if is_module_folder && !is_shared(above, shared) {
            above
        } else {
            folder
        }
    })
}

const MANIFESTS: [&str; 13] = [
    "pyproject.toml",
    "Cargo.toml",
    "requirements.txt",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "Pipfile.lock",
    "requirements.lock",
    "uv.lock",
    "poetry.lock",
    "pylock.toml",
    "retrylint.toml",
    ".retrylint.toml",
];

fn import_root(folder: &Path, is_named: bool, shared: &[PathBuf]) -> Root {
    let path = above_packages(folder);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let reach = if is_named && path == folder {
        Reach::Everything
    } else if layout::is_installed_folder(&name) {
        Reach::NamedPackages
    } else if is_shared(path, shared) {
        Reach::Importable
    } else {
        Reach::Everything
    };
    Root {
        path: path.to_owned(),
        reach,
    }
}

/// The folder above the topmost package. One level without `__init__.py` does not end a package.
fn above_packages(folder: &Path) -> &Path {
    let is_package = |folder: &Path| folder.join("__init__.py").exists();
    let mut ancestors = folder.ancestors();
    let outside = ancestors.find(|at| !is_package(at) && !at.parent().is_some_and(is_package));
    outside.unwrap_or(folder)
}

/// Folders that hold many unrelated things, and so are no project even with a manifest or repository in them.
pub(super) fn shared_folders() -> Vec<PathBuf> {
    let mut folders = vec![std::env::temp_dir(), PathBuf::from("/tmp")];
    if let Some(home) = std::env::home_dir() {
        folders.extend(["Desktop", "Documents", "Downloads"].map(|name| home.join(name)));
    }
    folders
}

fn is_shared(folder: &Path, shared: &[PathBuf]) -> bool {
    // The home folder is an ancestor of those listed.
    folder.parent().is_none() || shared.iter().any(|shared| shared.starts_with(folder))
}

/// The path without `.` and `..`. Links stay as they are, so that findings show the path that was typed.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir {
            tidy.push(component);
            continue;
        }
        if tidy.is_symlink() {
            tidy = tidy.canonicalize().unwrap_or(tidy);
        }
        tidy.pop();
    }
    tidy
}
