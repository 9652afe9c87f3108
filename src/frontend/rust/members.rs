//! The members of a type, which are spread over its `impl` blocks and their traits.

use std::sync::Arc;

use super::headers::{self, ImplHeader};
use super::lexer::Token;
use super::resolve::{behind_aliases, resolve_type};
use super::scope::Role;
use crate::frontend::Program;
use crate::frontend::ir::Name;
use crate::frontend::outline::{DefId, DefKind, Symbol};
use crate::project::{FileId, PackageId};

pub(super) fn member(program: &Program, from: FileId, of: &Symbol, name: &str) -> Option<Symbol> {
    let ty = match of {
        Symbol::Def(def) if program.def(*def).kind != DefKind::Type => return None,
        Symbol::Def(def) | Symbol::Variant(def, _) => behind_aliases(program, *def),
        _ => of.clone(),
    };
    variant(program, &ty, name).or_else(|| {
        let members = all_members(program, &ty, program.package(from));
        members
            .iter()
            .copied()
            .find(|&def| program.def(def).name == name)
            .map(Symbol::Def)
    })
}

pub(super) fn variant(program: &Program, of: &Symbol, name: &str) -> Option<Symbol> {
    let &Symbol::Def(def) = of else { return None };
    let is_variant = program.detail(def).role == Role::Enum
        && headers::has_variant(program.after_name(def), name);
    is_variant.then(|| Symbol::Variant(def, Name::new(name)))
}

pub(super) fn members(program: &Program, ty: DefId) -> Vec<DefId> {
    all_members(
        program,
        &behind_aliases(program, ty),
        program.package(ty.file),
    )
    .to_vec()
}

/// The type of an `impl`, or its trait when the type is a parameter or lies outside the project.
pub(super) fn owner(program: &Program, def: DefId) -> Option<DefId> {
    let holder = program.holder(def)?;
    match program.detail(holder).role {
        Role::Module => None,
        Role::Impl => program.rust_index().owners.get(holder, || {
            [impl_type, impl_trait]
                .iter()
                .find_map(|part| as_def(&part(program, holder)?))
        }),
        _ => Some(holder),
    }
}

pub(super) fn implementors(program: &Program, of_trait: DefId) -> Vec<DefId> {
    if program.detail(of_trait).role != Role::Trait {
        return Vec::new();
    }
    program.rust_index().implementors.get(of_trait, || {
        let packages: Vec<_> = (0..program.project.packages.len() as u32)
            .map(PackageId)
            .collect();
        let blocks = impls_naming(program, &Symbol::Def(of_trait), &packages, |header| {
            &header.of_trait
        });
        let blocks = blocks
            .into_iter()
            .filter(|&block| !program.def(block).is_test);
        let mut types: Vec<_> = blocks
            .filter_map(|block| as_def(&impl_type(program, block)?))
            .collect();
        types.sort_unstable();
        types.dedup();
        types
    })
}

/// The `impl` blocks for a type, in its own package and in `package`, which may extend it.
pub(super) fn impls(program: &Program, ty: &Symbol, package: PackageId) -> Vec<DefId> {
    let home = as_def(ty).map_or(package, |def| program.package(def.file));
    impls_naming(program, ty, &[home, package], |header| &header.ty)
}

pub(super) fn impl_trait(program: &Program, block: DefId) -> Option<Symbol> {
    resolve_type(program, block, &header(program, block).of_trait)
}

pub(super) fn header(program: &Program, block: DefId) -> ImplHeader {
    headers::impl_header(program.after_name(block))
}

/// The definitions directly inside another.
pub(super) fn children(program: &Program, holder: DefId) -> impl Iterator<Item = DefId> {
    let end = program.def(holder).end;
    let after = program.outline(holder.file).defs[holder.index as usize + 1..]
        .iter()
        .zip(holder.index + 1..);
    let inside = after.take_while(move |(def, _)| def.start <= end);
    inside
        .filter(move |(def, _)| def.parent == Some(holder.index))
        .map(move |(_, index)| DefId { index, ..holder })
}

/// A type's members, with the one that a name means before others of that name.
fn all_members(program: &Program, ty: &Symbol, package: PackageId) -> Arc<[DefId]> {
    program.rust_index().members.get((ty.clone(), package), || {
        let mut blocks = impls(program, ty, package);
        // `Debug` and `Display` both have a `fmt`, and the plain name means the latter.
        blocks.sort_by_cached_key(|&block| {
            header(program, block)
                .of_trait
                .last()
                .map(|name| name == "Debug")
        });
        let holders = as_def(ty).into_iter().chain(blocks.iter().copied());
        let mut members: Vec<_> = holders
            .flat_map(|holder| children(program, holder))
            .collect();
        let traits = blocks
            .iter()
            .filter_map(|&block| as_def(&impl_trait(program, block)?));
        members.extend(
            traits
                .flat_map(|it| children(program, it))
                .filter(|&def| has_default(program, def)),
        );
        let is_test_type = as_def(ty).is_some_and(|def| program.def(def).is_test);
        members.retain(|&def| is_test_type || !program.def(def).is_test);
        members.sort_by_key(|&def| program.detail(def).is_left_out);
        members.into()
    })
}

fn has_default(program: &Program, def: DefId) -> bool {
    match program.def(def).kind {
        DefKind::Function => program.source(program.span(def)).ends_with('}'),
        _ => {
            let mut lexer = program.after_name(def);
            lexer.skip_past(b'=') && lexer.next() != Token::End
        }
    }
}

fn impl_type(program: &Program, block: DefId) -> Option<Symbol> {
    let ty = resolve_type(program, block, &header(program, block).ty)?;
    Some(as_def(&ty).map_or(ty, |def| behind_aliases(program, def)))
}

/// The `impl` blocks in which the `part` of the header means `target`.
fn impls_naming(
    program: &Program,
    target: &Symbol,
    packages: &[PackageId],
    part: fn(&ImplHeader) -> &Vec<Name>,
) -> Vec<DefId> {
    let name = match target {
        Symbol::Def(def) => program.def(*def).name.as_str(),
        Symbol::External(path) => path.rsplit('.').next().unwrap_or_default(),
        _ => return Vec::new(),
    };
    let home = as_def(target).map(|def| def.file);
    let elsewhere = packages.iter().flat_map(|&package| {
        program
            .rust_package(package)
            .files_implementing(program, name)
    });
    let mut files: Vec<_> = elsewhere.copied().chain(home).collect();
    files.sort_unstable_by_key(|&file| (Some(file) != home, file));
    files.dedup();
    let is_for_target = |&block: &DefId| {
        let header = header(program, block);
        let path = part(&header);
        path.last().is_some_and(|last| last == name)
            && resolve_type(program, block, path).as_ref() == Some(target)
    };
    let blocks = files
        .into_iter()
        .flat_map(|file| program.defs_with_role(file, Role::Impl))
        .filter(is_for_target);
    blocks
        .filter(|block| Some(block.file) == home || !program.is_test_module(block.file))
        .collect()
}

fn as_def(symbol: &Symbol) -> Option<DefId> {
    match symbol {
        Symbol::Def(def) => Some(*def),
        _ => None,
    }
}
