//! The questions that only Rust code raises.

use super::lexer::{Lexer, Token};
use super::modules::{self, Module};
use super::scope::Role;
use super::{headers, members};
use crate::frontend::Program;
use crate::frontend::ir::Name;
use crate::frontend::outline::{DefId, Symbol};
use crate::frontend::words::occurrences;
use crate::project::{FileId, Language, Span};

impl Program {
    /// Whether the file is only included under a `#[cfg(test)] mod name;`, directly or not.
    pub(crate) fn is_test_module(&self, file: FileId) -> bool {
        let is_for_tests =
            |module: Module| modules::declaration(self, module.file).is_some_and(|it| it.is_test);
        self.language(file) == Language::Rust
            && Module::of_file(file).ancestors(self).any(is_for_tests)
    }

    /// The methods of this name that take `self`, outside test code, in `from`'s package and in the
    /// project's crates that `from` names. A trait's own declaration is one of them.
    pub(crate) fn methods_named(&self, from: FileId, name: &str) -> Vec<DefId> {
        let crates = self
            .path_heads(from)
            .into_iter()
            .filter_map(|head| modules::project_crate(self, from, &head));
        let packages = crates
            .chain([from])
            .map(|file| self.rust_package(self.package(file)));
        let mut files: Vec<_> = packages
            .flat_map(|package| package.files_defining(self, name))
            .copied()
            .collect();
        files.sort_unstable();
        files.dedup();
        let functions = files
            .into_iter()
            .flat_map(|file| self.defs_with_role(file, Role::Function));
        let named =
            functions.filter(|&def| self.def(def).name == name && !self.detail(def).is_left_out);
        named
            .filter(|&def| {
                headers::takes_self(self.after_name(def)) && !self.is_test_module(def.file)
            })
            .collect()
    }

    /// The functions of a type that take no `self` and return the type, the most usual first.
    pub(crate) fn constructors(&self, ty: DefId) -> Vec<DefId> {
        self.rust_index()
            .constructors
            .get(ty, || self.find_constructors(ty))
    }

    fn find_constructors(&self, ty: DefId) -> Vec<DefId> {
        let usual = |def: &DefId| {
            ["new", "default", "from_env"]
                .iter()
                .position(|name| self.def(*def).name == *name)
        };
        let mut found = self.members(ty);
        found.retain(|def| Self::is_model(ty.file) || !headers::takes_self(self.after_name(*def)));
        found.retain(|def| {
            let signature = self
                .code_of(*def)
                .split_once("fn ")
                .and_then(|(_, rest)| rest.split('{').next());
            let (params, returns) = signature
                .and_then(|it| it.split_once("->"))
                .unwrap_or_default();
            (Self::is_model(ty.file) && usual(def).is_some())
                || (!params.contains("self")
                    && (returns.contains("Self") || returns.contains(&*self.def(ty).name)))
        });
        found.sort_by_key(|def| usual(def).unwrap_or(usize::MAX));
        found
    }

    /// Whether a trait bounds a type parameter of the `impl` that holds a method.
    pub(crate) fn is_bound_around(&self, method: DefId, bound: DefId) -> bool {
        let header = self
            .holder(method)
            .and_then(|block| self.code_of(block).split_once('{'));
        let bounds = header.and_then(|(header, _)| header.split_once(": "));
        bounds
            .is_some_and(|(_, bounds)| occurrences(bounds, &self.def(bound).name).next().is_some())
    }

    /// Whether a clone of a type may be the same thing, because it has a lock or is only ever cloned through an `Arc`.
    pub(crate) fn is_shared_by_clones(&self, ty: DefId) -> bool {
        self.rust_index().shared_types.get(ty, || {
            let (name, source) = (&self.def(ty).name, self.code_of(ty));
            let is_locked = |lock: &&str| {
                source.contains(lock) || self.has_code(ty.file, &format!("{lock}{name}"))
            };
            !source.contains("Clone")
                || ["Mutex<", "RwLock<", "Cell<", "Mutex::new("]
                    .iter()
                    .any(is_locked)
        })
    }

    /// The key in a `#[serde(rename = "..")]` on a field of this name.
    pub(crate) fn renamed_key(&self, field: &str) -> Option<Name> {
        self.rust_index().renamed_keys.get(Name::new(field), || {
            self.find_renamed_key(field).map(Name::new)
        })
    }

    fn find_renamed_key(&self, field: &str) -> Option<&str> {
        let files = self
            .files_that_may_mention(Language::Rust, field)
            .filter(|file| self.may_mention(*file, "rename"));
        let places = self.mentions_in(files, field);
        let keys = places.iter().filter_map(|&(file, start)| {
            let [before, name, _] = self.code_around(Span {
                file,
                start,
                end: start + field.len() as u32,
            });
            let before = (name == field).then_some(before)?.trim_end();
            let attribute = before
                .trim_end_matches("pub")
                .trim_end()
                .strip_suffix(']')?
                .rsplit_once("#[")?
                .1;
            attribute.split_once("rename = \"")?.1.split('"').next()
        });
        keys.min()
    }

    /// Whether serde's attributes give a variant this name, or `None` if it takes any other.
    pub(crate) fn is_renamed_to(&self, ty: DefId, variant: &str, name: &str) -> Option<bool> {
        let source = self.code_of(ty).replace('\n', " ");
        let before = source.split_once(&format!(" {variant},"));
        let attributes = before
            .and_then(|(before, _)| before.rsplit_once([',', '{']))
            .unwrap_or_default()
            .1;
        (!attributes.contains("other")).then(|| attributes.contains(&format!("\"{name}\"")))
    }

    /// The `from` of each `impl From<..> for ty`.
    pub(crate) fn conversions(&self, ty: DefId) -> Vec<DefId> {
        let is_conversion = |&def: &DefId| {
            let mut block = self
                .holder(def)
                .into_iter()
                .filter(|&it| self.detail(it).role == Role::Impl);
            self.def(def).name == "from"
                && block.any(|block| {
                    members::header(self, block)
                        .of_trait
                        .last()
                        .is_some_and(|name| name == "From")
                })
        };
        members::members(self, ty)
            .into_iter()
            .filter(is_conversion)
            .collect()
    }

    /// The trait of the `impl` that holds a method.
    pub(crate) fn implemented_trait(&self, method: DefId) -> Option<Symbol> {
        let holder = self
            .holder(method)
            .filter(|_| self.language(method.file) == Language::Rust);
        members::impl_trait(
            self,
            holder.filter(|&block| self.detail(block).role == Role::Impl)?,
        )
    }

    /// The crates outside the project that a file names in its imports and paths, by their real names.
    pub(crate) fn named_crates(&self, file: FileId) -> Vec<Name> {
        let mut heads = self.path_heads(file);
        heads.retain(|head| modules::project_crate(self, file, head).is_none());
        heads
    }

    /// The first segments of a file's paths that nothing in the file explains, sorted.
    fn path_heads(&self, file: FileId) -> Vec<Name> {
        if self.language(file) != Language::Rust {
            return Vec::new();
        }
        self.imports.get(file, || {
            let (text, outline) = (self.text(file), self.outline(file));
            let imports = outline.rust.imports(text);
            let mut heads = heads_in(text);
            heads.extend(imports.iter().map(|import| import.path[0].as_str()));
            heads.sort_unstable();
            heads.dedup();
            let is_local = |head: &str| {
                outline.rust.children.iter().any(|child| child.name == head)
                    || self
                        .defs_with_role(file, Role::Module)
                        .any(|module| self.def(module).name == head)
                    || imports.iter().any(|import| {
                        import.name.as_deref() == Some(head) && import.path[0] != head
                    })
            };
            heads.retain(|head| could_be_crate(head) && !is_local(head));
            let mut names: Vec<_> = heads
                .into_iter()
                .map(|head| modules::real_crate_name(self, file, head))
                .collect();
            names.sort_unstable();
            names.dedup();
            names
        })
    }
}

fn heads_in(text: &str) -> Vec<&str> {
    let mut lexer = Lexer::new(text, 0);
    let mut heads = Vec::new();
    // The word before `::` unless that continues a path, or is a method with a turbofish.
    let mut path_end = None;
    loop {
        match lexer.next() {
            Token::Word("use") if lexer.peek() != Token::Punct(b'<') => {
                let leaves = super::scope::use_tree(&mut lexer.clone());
                let is_head = |word: &&str| leaves.iter().any(|(_, path)| path[0] == *word);
                let words = std::iter::from_fn(|| match lexer.next() {
                    Token::Punct(b';') | Token::End => None,
                    Token::Word(word) => Some(word),
                    _ => Some(""),
                });
                heads.extend(words.filter(is_head));
            }
            Token::Word(word) if text[lexer.at..].starts_with("::") => {
                if path_end != Some(lexer.start) && !text[lexer.at..].starts_with("::<") {
                    heads.push(word);
                }
                path_end = Some(lexer.at + "::".len());
            }
            Token::End => return heads,
            _ => {}
        }
    }
}

fn could_be_crate(head: &str) -> bool {
    let is_number_type = head.starts_with(['u', 'i', 'f'])
        && matches!(&head[1..], "8" | "16" | "32" | "64" | "128" | "size");
    head.starts_with(char::is_lowercase)
        && !is_number_type
        && !matches!(head, "crate" | "self" | "super" | "str" | "char" | "bool")
}
