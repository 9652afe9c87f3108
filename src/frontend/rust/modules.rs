//! The tree of modules, found from a file outwards so that few files are outlined.

use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use super::lexer::{Lexer, Token};
use super::scope::{ChildModule, Role};
use crate::frontend::Program;
use crate::frontend::ir::Name;
use crate::frontend::outline::DefId;
use crate::frontend::reads::Trace;
use crate::project::{FileId, PackageId};

/// Files can declare each other as modules, so every climb is bounded.
const MAX_ANCESTORS: usize = 128;
/// Cargo makes a crate of each file directly in these.
const TARGET_FOLDERS: [&str; 4] = ["bin", "examples", "tests", "benches"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Module {
    pub(super) file: FileId,
    /// The index of the `mod` block, unless the module is the whole file.
    pub(super) inline: Option<u32>,
}

/// The `mod name;` that includes a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declaration {
    pub(super) module: Module,
    pub(super) is_test: bool,
}

impl Module {
    pub(super) fn of_file(file: FileId) -> Self {
        Self { file, inline: None }
    }

    /// The module that a definition is in.
    pub(super) fn around(program: &Program, def: DefId) -> Self {
        let mut holders = std::iter::successors(program.holder(def), |&def| program.holder(def));
        let inline = holders.find(|&def| program.detail(def).role == Role::Module);
        Self {
            file: def.file,
            inline: inline.map(|def| def.index),
        }
    }

    pub(super) fn parent(self, program: &Program) -> Option<Self> {
        match self.inline {
            Some(index) => Some(Self::around(
                program,
                DefId {
                    file: self.file,
                    index,
                },
            )),
            None => declaration(program, self.file).map(|declaration| declaration.module),
        }
    }

    /// This module, then each one around it.
    pub(super) fn ancestors(self, program: &Program) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |module| module.parent(program)).take(MAX_ANCESTORS)
    }

    pub(super) fn crate_root(self, program: &Program) -> Self {
        let top = self.ancestors(program).last().unwrap_or(self);
        if Program::is_model(top.file) || is_crate_root(&program.project.file(top.file).path) {
            return top;
        }
        // A file that a macro includes, or that is not declared yet, belongs to the library.
        let has_main = program
            .outline(top.file)
            .defs
            .iter()
            .any(|def| def.name == "main");
        let library = library_root(program, program.package(top.file)).filter(|_| !has_main);
        library.map_or(top, Self::of_file)
    }
}

pub(super) fn declaration(program: &Program, file: FileId) -> Option<Declaration> {
    if Program::is_model(file) {
        return None;
    }
    program.rust_index().declarations.get(file, || {
        let path = &program.project.file(file).path;
        let usual = usual_parents(path)
            .into_iter()
            .filter_map(|parent| program.project.find(&parent));
        let mut declared = usual
            .filter(|&parent| parent != file)
            .flat_map(|parent| declarations_in(program, parent));
        if let Some((_, declaration)) = declared.find(|(child, _)| *child == file) {
            return Some(declaration);
        }
        if is_crate_root(path) {
            return None;
        }
        all_declarations(program, program.package(file))
            .get(&file)
            .copied()
    })
}

/// The file of the `position`th `mod name;` in `file`.
pub(super) fn child_file(program: &Program, file: FileId, position: usize) -> Option<FileId> {
    if Program::is_model(file) {
        return None;
    }
    program.rust_index().child_files.get((file, position), || {
        let child = &program.outline(file).rust.children[position];
        let found = child_paths(program, file, child)
            .into_iter()
            .find_map(|path| program.project.find(&path));
        found.filter(|&found| found != file)
    })
}

/// The name that a crate gives itself, which `Cargo.toml` may have changed for `from`.
pub(super) fn real_crate_name(program: &Program, from: FileId, name: &str) -> Name {
    if matches!(name, "core" | "alloc") {
        return Name::new_static("std");
    }
    let package = &program.project.packages[program.package(from).0 as usize];
    // A fork that goes by the original's name is used as the original is.
    let has_table = |name| {
        program
            .tables
            .libraries
            .by_module(crate::project::Language::Rust, name)
            .is_some()
    };
    let renamed = package
        .renamed_crate(name)
        .filter(|real| !Program::is_model(from) && (has_table(real) || !has_table(name)));
    renamed.map_or_else(|| Name::new(name), |real| Name::new(real.replace('-', "_")))
}

/// The root of the project's own library crate of this name, looking in `from`'s package first.
pub(super) fn project_crate(program: &Program, from: FileId, name: &str) -> Option<FileId> {
    if Program::is_model(from) {
        return None;
    }
    let packages = &program.project.packages;
    let mut candidates =
        std::iter::once(program.package(from)).chain((0..packages.len() as u32).map(PackageId));
    let package =
        candidates.find(|id| packages[id.0 as usize].crate_name.as_deref() == Some(name))?;
    library_root(program, package)
}

fn library_root(program: &Program, package: PackageId) -> Option<FileId> {
    let index = program.rust_package(package);
    *index.library_root.get_or_init(|| {
        let package = &program.project.packages[package.0 as usize];
        let named = format!("src/{}.rs", package.crate_name.as_deref()?);
        let find = |path: &str| program.project.find(&package.root.join(path));
        let elsewhere = || {
            index
                .files
                .iter()
                .copied()
                .find(|&file| program.project.file(file).path.ends_with("lib.rs"))
        };
        find("src/lib.rs")
            .or_else(elsewhere)
            .or_else(|| find(&named))
    })
}

fn is_crate_root(path: &Path) -> bool {
    let is_in_target_folder =
        |folder: &Path| TARGET_FOLDERS.iter().any(|name| folder.ends_with(name));
    ["lib.rs", "main.rs", "build.rs"]
        .iter()
        .any(|name| path.ends_with(name))
        || path.parent().is_some_and(is_in_target_folder)
}

/// The files that would declare this one in the usual layout.
fn usual_parents(path: &Path) -> Vec<PathBuf> {
    let module = if path.ends_with("mod.rs") {
        path.parent()
    } else {
        Some(path)
    };
    let Some(folder) = module.and_then(Path::parent) else {
        return Vec::new();
    };
    vec![
        folder.join("mod.rs"),
        folder.with_extension("rs"),
        folder.join("lib.rs"),
        folder.join("main.rs"),
    ]
}

fn declarations_in(program: &Program, file: FileId) -> impl Iterator<Item = (FileId, Declaration)> {
    let mut children: Vec<_> = program
        .outline(file)
        .rust
        .children
        .iter()
        .enumerate()
        .collect();
    children.sort_by_key(|(_, child)| child.is_test);
    children.into_iter().filter_map(move |(position, child)| {
        let module = Module {
            file,
            inline: child.parent,
        };
        Some((
            child_file(program, file, position)?,
            Declaration {
                module,
                is_test: child.is_test,
            },
        ))
    })
}

/// Every `mod name;` of a package, for the files that are not where their names say.
fn all_declarations(program: &Program, package: PackageId) -> &FxHashMap<FileId, Declaration> {
    let index = program.rust_package(package);
    let find = || {
        let mut declarations = FxHashMap::default();
        for &file in index
            .files
            .iter()
            .filter(|&&file| may_declare_module(program.text(file)))
        {
            for (child, declaration) in declarations_in(program, file) {
                declarations.entry(child).or_insert(declaration);
            }
        }
        declarations
    };
    let (declarations, trace) = index.declarations.get_or_init(|| Trace::of(find));
    trace.note();
    declarations
}

fn may_declare_module(text: &str) -> bool {
    memchr::memmem::find_iter(text.as_bytes(), "mod ").any(|at| {
        let mut lexer = Lexer::new(text, at + "mod ".len());
        matches!(lexer.next(), Token::Word(_)) && lexer.next() == Token::Punct(b';')
    })
}

/// Where a declared module may be, the likeliest place first.
fn child_paths(program: &Program, file: FileId, child: &ChildModule) -> Vec<PathBuf> {
    let path = &program.project.file(file).path;
    let beside = path.parent().unwrap_or(path);
    let below = path.with_extension("");
    // A file that is itself included by `#[path]`, or is an unusual root, has its modules beside it.
    let is_beside = path.ends_with("mod.rs")
        || is_crate_root(path)
        || (child.path.is_some() && child.parent.is_none());
    let folders = if is_beside {
        [beside, &below]
    } else {
        [&below, beside]
    };
    let defs = &program.outline(file).defs;
    let inline: Vec<_> =
        std::iter::successors(child.parent, |&index| defs[index as usize].parent).collect();
    let inline: PathBuf = inline
        .iter()
        .rev()
        .map(|&index| defs[index as usize].name.as_str())
        .collect();
    let names = match &child.path {
        Some(path) => vec![path.to_string()],
        None => vec![
            format!("{}.rs", child.name),
            format!("{}/mod.rs", child.name),
        ],
    };
    let paths = folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(&inline).join(name)));
    paths.map(|path| without_dots(&path)).collect()
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    plain
}
