//! The Rust front end.

use super::ir::Path;
use super::outline::{DefId, Lowered, Outline, Symbol};
use super::{FrontEnd, Program};
use crate::project::FileId;

pub(super) struct Rust;

/// What a file imports.
#[derive(Debug, Default)]
pub(crate) struct Scope {}

/// Where each module of the project is.
#[derive(Debug, Default)]
pub(super) struct Index {}

#[allow(unused_variables)]
impl FrontEnd for Rust {
    fn outline(&self, text: &str) -> Outline {
        todo!()
    }
    fn lower(&self, file: FileId, text: &str, outline: &Outline, index: u32) -> Lowered {
        todo!()
    }
    fn resolve(&self, program: &Program, scope: DefId, path: &Path) -> (Symbol, usize) {
        todo!()
    }
    fn member(&self, program: &Program, from: FileId, of: &Symbol, name: &str) -> Option<Symbol> {
        todo!()
    }
    fn owner(&self, program: &Program, def: DefId) -> Option<DefId> {
        todo!()
    }
    fn members(&self, program: &Program, ty: DefId) -> Vec<DefId> {
        todo!()
    }
    fn subtypes(&self, program: &Program, ty: DefId) -> Vec<DefId> {
        todo!()
    }
}
