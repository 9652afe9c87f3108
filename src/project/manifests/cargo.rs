//! The dependencies in a `Cargo.toml`.

use toml::{Table, Value};

use super::{Declared, lookup, values, version_of};

/// One line of a `Cargo.toml`'s dependencies.
pub(in crate::project) struct CrateUse<'a> {
    /// What the code calls it.
    pub(in crate::project) key: &'a str,
    /// The crate's own name, where that differs.
    pub(in crate::project) package: Option<&'a str>,
    pub(in crate::project) declared: Option<Declared>,
}

/// A crate's dependencies, with those that it takes from its workspace filled in.
pub(in crate::project) fn crate_uses<'a>(
    manifest: &'a Table,
    workspace: Option<&'a Table>,
) -> Vec<CrateUse<'a>> {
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
