//! The glob patterns of `exclude` and `per-file-ignores`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use globset::{Glob, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::options::Parsed;

/// A glob for a name at any depth, or for a path from the config's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
pub(crate) struct Pattern(String);

/// Patterns, with the folder that they start from.
#[derive(Debug)]
pub(super) struct Patterns {
    root: PathBuf,
    names: GlobSet,
    paths: GlobSet,
}

impl Patterns {
    pub(super) fn new(patterns: &[Pattern], root: &Path) -> Result<Self, globset::Error> {
        let (mut names, mut paths) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for Pattern(pattern) in patterns {
            let pattern = pattern.trim_end_matches('/');
            if !pattern.contains('/') {
                names.add(Glob::new(pattern)?);
            }
            let inside = Path::new(pattern).strip_prefix(root).ok();
            let pattern = inside.and_then(Path::to_str).unwrap_or(pattern);
            paths.add(Glob::new(
                pattern.trim_start_matches("./").trim_start_matches('/'),
            )?);
        }
        Ok(Self {
            root: root.to_owned(),
            names: names.build()?,
            paths: paths.build()?,
        })
    }

    /// Whether a pattern matches the path itself. The root and the folders above it never match.
    pub(super) fn matches(&self, path: &Path) -> bool {
        if self.paths.is_empty() || self.root.starts_with(path) {
            return false;
        }
        path.file_name()
            .is_some_and(|name| self.names.is_match(name))
            || (path.strip_prefix(&self.root)).is_ok_and(|inside| self.paths.is_match(inside))
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        if pattern.starts_with('!') {
            return Err(format!(
                "`{pattern}` is negated; list what to leave out instead"
            ));
        }
        match Glob::new(pattern) {
            Ok(_) => Ok(Self(pattern.to_owned())),
            Err(error) => Err(format!("`{pattern}` is not a valid glob: {}", error.kind())),
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parsed(Self::from_str))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_a_name_anywhere_or_a_path_from_the_root() {
        for (pattern, path, expected) in [
            ("vendor", "/app/lib/vendor", true),
            ("vendor/", "/app/vendor", true),
            ("*_pb2.py", "/app/api/chat_pb2.py", true),
            ("api/*.py", "/app/api/v1/chat.py", true),
            ("api/*.py", "/app/lib/api/chat.py", false),
            ("./vendor", "/app/vendor", true),
            ("./vendor", "/app/lib/vendor", false),
            ("/vendor", "/app/vendor", true),
            ("/app/vendor", "/app/vendor", true),
            ("app", "/app", false),
        ] {
            let patterns = Patterns::new(&[pattern.parse().unwrap()], Path::new("/app")).unwrap();
            assert_eq!(
                patterns.matches(Path::new(path)),
                expected,
                "{pattern} on {path}"
            );
        }
    }
}
