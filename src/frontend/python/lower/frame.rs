//! Which names are locals, and the slots that hold them.

use rustc_hash::FxHashMap;

use super::{Lowerer, scope_path};
use crate::frontend::ir::{Expr, Label, Local, Name, Path, Place, Slot, StmtKind};
use crate::frontend::python::imports;
use crate::frontend::python::syntax::{Kind, Node};

#[derive(Default)]
pub(super) struct Frame {
    pub(super) names: FxHashMap<Name, Bound>,
    pub(super) slots: Vec<Name>,
    temporaries: Vec<Slot>,
    /// How many of the temporaries are in use.
    pub(super) live: usize,
    pub(super) loops: Vec<Label>,
    labels: usize,
    pub(super) is_generator: bool,
    pub(super) has_closures: bool,
}

#[derive(Clone)]
pub(super) enum Bound {
    Slot(Slot),
    Global,
    Import(Path),
}

impl Frame {
    pub(super) fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }
}

/// The names that a body binds, outside the functions nested in it.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub(super) stores: Vec<&'a str>,
    /// Names that are set to `None`, as is done when an import fails.
    cleared: Vec<&'a str>,
    imports: Vec<imports::Import>,
    globals: Vec<&'a str>,
    nonlocals: Vec<&'a str>,
    skips_definitions: bool,
}

pub(super) fn here(slot: Slot) -> Local {
    Local { up: 0, slot }
}

impl<'a> Lowerer<'a> {
    pub(super) fn declare_locals(&mut self, body: &Node) {
        let found = self.bindings(body, false);
        for name in found.globals {
            self.frame.names.insert(Name::new(name), Bound::Global);
        }
        let is_new =
            |this: &Self, name: &str| !this.frame.knows(name) && !found.nonlocals.contains(&name);
        for name in found.stores {
            if is_new(self, name) {
                self.declare(name);
            }
        }
        for import in found.imports {
            if is_new(self, &import.bound_name()) {
                self.frame
                    .names
                    .insert(import.bound_name(), Bound::Import(import.path()));
            }
        }
        for name in found.cleared {
            if is_new(self, name) {
                self.declare(name);
            }
        }
    }

    pub(super) fn bindings(&self, body: &Node, is_script: bool) -> Bindings<'a> {
        let mut found = Bindings {
            skips_definitions: is_script,
            ..Bindings::default()
        };
        self.find_bindings(body, &mut found);
        if is_script {
            found.stores.append(&mut found.cleared);
        }
        found
    }

    fn find_bindings(&self, node: &Node, found: &mut Bindings<'a>) {
        let names = || node.children.iter().map(|name| self.source(name));
        match node.kind {
            Kind::Function | Kind::Class if !found.skips_definitions => {
                return found.stores.push(self.source(node.child(0)));
            }
            Kind::Function | Kind::Class | Kind::Lambda => return,
            Kind::Global => found.globals.extend(names()),
            Kind::Nonlocal => found.nonlocals.extend(names()),
            Kind::Import => found.imports.extend(imports::parse(self.source(node))),
            Kind::Assignment if node.last().kind == Kind::None => {
                self.target_names(node.child(0), &mut found.cleared)
            }
            Kind::Assignment if node.last().kind == Kind::Type => {
                self.target_names(node.child(0), &mut found.cleared)
            }
            Kind::Assignment | Kind::Augmented | Kind::For | Kind::Walrus => {
                self.target_names(node.child(0), &mut found.stores)
            }
            Kind::Alias => self.target_names(node.last(), &mut found.stores),
            Kind::Except if self.has_plain_alias(node) => {
                self.target_names(node.child(1), &mut found.stores)
            }
            Kind::CasePattern => return self.captures(node, &mut found.stores),
            _ => {}
        }
        for child in &node.children {
            self.find_bindings(child, found);
        }
    }

    pub(super) fn target_names(&self, target: &Node, names: &mut Vec<&'a str>) {
        match target.kind {
            Kind::Identifier => names.push(self.source(target)),
            Kind::List | Kind::TuplePattern | Kind::Parenthesized | Kind::Splat => {
                target
                    .children
                    .iter()
                    .for_each(|child| self.target_names(child, names));
            }
            _ => {}
        }
    }

    pub(super) fn declare(&mut self, name: &str) -> Slot {
        let slot = self.new_slot(name);
        self.frame.names.insert(Name::new(name), Bound::Slot(slot));
        slot
    }

    pub(super) fn new_slot(&mut self, name: &str) -> Slot {
        self.frame.slots.push(Name::new(name));
        self.narrow(self.frame.slots.len() - 1)
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.frame.labels += 1;
        self.narrow(self.frame.labels - 1)
    }

    /// A slot that is free again after the current statement.
    pub(super) fn temporary(&mut self) -> Slot {
        if self.frame.live == self.frame.temporaries.len() {
            let slot = self.new_slot("");
            self.frame.temporaries.push(slot);
        }
        self.frame.live += 1;
        self.frame.temporaries[self.frame.live - 1]
    }

    pub(super) fn narrow<T: TryFrom<usize> + Default>(&mut self, number: usize) -> T {
        T::try_from(number).unwrap_or_else(|_| {
            self.overflowed = true;
            T::default()
        })
    }

    pub(super) fn load(&mut self, name: &str) -> Expr {
        let frames = std::iter::once(&self.frame).chain(self.outer.iter().rev());
        let found = frames
            .enumerate()
            .find_map(|(up, frame)| Some((up, frame.names.get(name)?.clone())));
        match found {
            Some((up, Bound::Slot(slot))) => Expr::Local(Local {
                up: self.narrow(up),
                slot,
            }),
            Some((_, Bound::Import(path))) => Expr::Global(path),
            None if self.sees_class
                && self
                    .names()
                    .before(self.def.parent, name, self.def.start)
                    .is_some() =>
            {
                let defs = &self.outline.defs;
                let classes =
                    std::iter::successors(self.def.parent, |&class| defs[class as usize].parent);
                let mut path = scope_path(classes.map(|class| defs[class as usize].name.clone()));
                path.segments.reverse();
                path.segments.push(Name::new(name));
                Expr::Global(path)
            }
            Some((_, Bound::Global)) | None => Expr::Global(scope_path([Name::new(name)])),
        }
    }

    pub(super) fn store(&mut self, name: &str) -> Place {
        match self.frame.names.get(name) {
            Some(Bound::Import(_)) => return Place::Discard,
            // A variable becomes a local only now, so that `f = wrap(f)` reads the earlier `f`.
            None if self.is_top_level() && self.def.name == name => _ = self.declare(name),
            None if self.is_top_level() => return Place::Discard,
            _ => {}
        }
        match self.load(name) {
            Expr::Local(local) => Place::Local(local),
            Expr::Global(path) => Place::Global(path),
            _ => Place::Discard,
        }
    }

    /// A slot for a loop, `with` or `except` to fill, and the assignment from it to `target`, if
    /// the target is not a plain local.
    pub(super) fn receive(&mut self, target: &Node) -> (Slot, Option<StmtKind>) {
        if self.is_top_level() {
            let mut names = Vec::new();
            self.target_names(target, &mut names);
            for name in names {
                if !self.frame.knows(name) {
                    self.declare(name);
                }
            }
        }
        match self.place(target) {
            Place::Local(Local { up: 0, slot }) => (slot, None),
            place => {
                let slot = self.temporary();
                (slot, Some(StmtKind::Assign(place, Expr::Local(here(slot)))))
            }
        }
    }
}
