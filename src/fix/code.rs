//! The project's syntax trees, each parsed once for all findings, and what the names in them mean.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::syntax::{Kind, Node, Role, Tree};
use crate::frontend::Program;
use crate::frontend::ir::{Name, Path, PathRoot};
use crate::frontend::outline::{DefId, DefKind, Lowered, Symbol};
use crate::frontend::words::identifiers;
use crate::project::{FileId, Span};
use crate::text::line_start;

pub(super) struct Code<'a> {
    pub(super) program: &'a Program,
    trees: boxcar::Vec<Option<Tree>>,
    tree_of: Mutex<FxHashMap<Span, usize>>,
}

impl<'a> Code<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self {
            program,
            trees: boxcar::Vec::new(),
            tree_of: Mutex::default(),
        }
    }

    /// The innermost node around a place in the project.
    pub(super) fn node(&self, span: Span) -> Option<Node<'_>> {
        self.definition(self.program.def_at(span.file, span.start)?)?
            .covering(span)
    }

    /// `None` for a library's definition.
    pub(super) fn definition(&self, def: DefId) -> Option<Node<'_>> {
        // The front end has refused what nests too deeply to parse.
        if Program::is_model(def.file) || matches!(self.program.lowered(def), Lowered::Broken(_)) {
            return None;
        }
        self.parsed(self.program.span(def))
    }

    /// A Python file up to its first function or class.
    pub(super) fn head(&self, file: FileId) -> Option<Node<'_>> {
        let text = self.program.text(file);
        let first = self.program.outline(file).defs.iter().find(|def| {
            let start = def.start as usize;
            let is_top = line_start(text, start) == start;
            is_top && matches!(def.kind, DefKind::Function | DefKind::Type)
        });
        self.parsed(Span {
            file,
            start: 0,
            end: first.map_or(text.len() as u32, |def| def.start),
        })
    }

    /// The definition that a name, or the callee of a call, stands for.
    pub(super) fn meaning(&self, reference: Node) -> Option<DefId> {
        let reference = reference.child(Role::Callee).unwrap_or(reference);
        let is_path = |it: Node| matches!(it.kind(), Kind::Name | Kind::Attribute);
        reference.descendants().all(is_path).then_some(())?;
        let path = Path {
            root: PathRoot::Scope,
            segments: identifiers(reference.text()).map(Name::new).collect(),
        };
        let place = reference.span();
        let scope = self.program.def_at(place.file, place.start)?;
        match self.program.resolve(scope, &path) {
            (Symbol::Def(def), _) => Some(def),
            _ => None,
        }
    }

    /// The project's own function that a name or a call stands for.
    pub(super) fn function(&self, reference: Node) -> Option<Node<'_>> {
        let def = self.meaning(reference)?;
        (self.program.def(def).kind == DefKind::Function).then(|| self.definition(def))?
    }

    fn parsed(&self, part: Span) -> Option<Node<'_>> {
        let text = self.program.text(part.file);
        let known = || self.tree_of.lock().unwrap_or_else(PoisonError::into_inner);
        let index = known().get(&part).copied();
        // Nodes are equal only within one tree, so the first to be stored is the one for all.
        let index = index.unwrap_or_else(|| {
            let tree = Tree::parse(text, self.program.language(part.file), part);
            *known().entry(part).or_insert(self.trees.push(tree))
        });
        Some(self.trees[index].as_ref()?.root(text))
    }
}
