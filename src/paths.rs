//! Paths as the user gives and reads them.

use std::path::{Component, Path, PathBuf};

/// `path` from the absolute folder `base`, with `.` and `..` worked out and links left as they are.
pub(crate) fn absolute(base: &Path, path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in base.join(path).components() {
        if component == Component::ParentDir {
            result.pop();
        } else {
            result.push(component);
        }
    }
    result
}

/// The way from the folder `base` to `path`, with `/` on every system. Both are absolute.
pub(crate) fn relative(base: &Path, path: &Path) -> String {
    let pairs = base.components().zip(path.components());
    let shared = pairs.take_while(|(left, right)| left == right).count();
    if shared == 0 {
        // Windows has no way from one drive to another.
        return path.to_string_lossy().replace('\\', "/");
    }
    let up = base.iter().skip(shared).map(|_| "..".into());
    let down = path.iter().skip(shared).map(|name| name.to_string_lossy());
    let steps: Vec<_> = up.chain(down).collect();
    if steps.is_empty() {
        return ".".to_owned();
    }
    steps.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_undoes_absolute() {
        let base = Path::new("/srv/app");
        for (given, shown) in [
            ("a/b.py", "a/b.py"),
            ("./a/../b.py", "b.py"),
            ("../lib/c.rs", "../lib/c.rs"),
            ("/srv/app/", "."),
        ] {
            assert_eq!(relative(base, &absolute(base, Path::new(given))), shown);
        }
    }
}
