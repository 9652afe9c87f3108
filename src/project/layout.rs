//! What the names of files and folders say about them.

use std::ffi::OsStr;
use std::path::Path;

use super::Language;

/// The language whose packages or versions a file of this name describes.
pub(super) fn manifest_language(name: &str) -> Option<Language> {
    if matches!(name, "Cargo.toml" | "Cargo.lock") {
        return Some(Language::Rust);
    }
    let is_python = matches!(
        name,
        "pyproject.toml" | "setup.py" | "setup.cfg" | "Pipfile"
    ) || is_lock(name)
        || is_requirements(name)
        || name.ends_with(".dist-info");
    is_python.then_some(Language::Python)
}

pub(super) fn is_lock(name: &str) -> bool {
    matches!(name, "Cargo.lock" | "uv.lock" | "poetry.lock" | "pdm.lock")
        || name.starts_with("pylock.") && name.ends_with(".toml")
}

pub(super) fn is_requirements(name: &str) -> bool {
    (name.ends_with(".txt") || name.ends_with(".in"))
        && name.to_ascii_lowercase().contains("requirements")
}

pub(super) fn is_test_folder(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case("tests") || name.eq_ignore_ascii_case("test")
}

pub(super) fn is_test_file(path: &Path) -> bool {
    let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
    matches!(stem, "conftest" | "tests")
        || stem.starts_with("test_")
        || stem.ends_with("_test")
        || stem.ends_with("_tests")
}

/// Folders that tools own, whatever they hold.
pub(super) fn is_tool_folder(name: &str) -> bool {
    is_repository_marker(name)
        || is_installed_folder(name)
        || matches!(
            name,
            ".direnv"
                | ".eggs"
                | ".ipynb_checkpoints"
                | ".mypy_cache"
                | ".nox"
                | ".pixi"
                | ".pytest_cache"
                | ".ruff_cache"
                | ".tox"
                | ".venv"
                | "__pycache__"
                | "__pypackages__"
                | "node_modules"
        )
}

pub(super) fn is_installed_folder(name: &str) -> bool {
    matches!(name, "site-packages" | "dist-packages")
}

pub(super) const REPOSITORY_MARKERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub(super) fn is_repository_marker(name: &str) -> bool {
    REPOSITORY_MARKERS.contains(&name)
}

/// A folder that holds this is an environment, a cache or a vendored crate, whatever it is called.
pub(super) fn marks_generated_folder(name: &str) -> bool {
    matches!(
        name,
        "pyvenv.cfg" | "conda-meta" | "CACHEDIR.TAG" | ".cargo-checksum.json"
    )
}

/// Where build tools write. Source packages have these names too.
pub(super) fn may_be_build_output(name: &str) -> bool {
    matches!(name, "build" | "_build" | "dist" | "target")
}
