//! Reads annotations and class headers from their text, since a quoted annotation has no tree.

use super::imports::dotted;
use super::outline::StatementKind;
use super::scan::{self, split_word};
use crate::frontend::ir::{Name, Path, PathRoot, TypeRef};
use crate::frontend::outline::{Field, Outline, TypeDef};

/// Type arguments below this depth are dropped.
const MAX_DEPTH: u32 = 16;

/// A class's bases and annotated attributes, or what a `type` statement stands for.
pub(super) fn type_def(text: &str, outline: &Outline, index: u32) -> TypeDef {
    let def = &outline.defs[index as usize];
    let statements = &outline.python.statements;
    let inside = statements
        [statements.partition_point(|statement| statement.range.start < def.start)..]
        .iter()
        .take_while(|statement| statement.range.start < def.end);
    let mut decorators = text[def.start as usize..]
        .lines()
        .take_while(|line| line.trim_start().starts_with('@'));
    let mut ty = TypeDef {
        is_dataclass: decorators.any(|line| line.contains("dataclass")),
        ..TypeDef::default()
    };
    for statement in inside {
        let code = &text[statement.range.start as usize..statement.range.end as usize];
        if statement.kind == StatementKind::Define(index) {
            let rest = split_word(split_word(code).1).1;
            let rest = scan::bracketed(rest, '[').map_or(rest, |(_, rest)| rest);
            ty.alias_of = rest.strip_prefix('=').and_then(parse);
            let bases = scan::bracketed(rest, '(').map_or("", |(bases, _)| bases);
            ty.bases = scan::split(bases, b',').filter_map(base).collect();
        } else if statement.kind == StatementKind::Annotate
            && statement.context.class == Some(index)
        {
            ty.fields.extend(field(code));
        }
    }
    ty
}

fn base(argument: &str) -> Option<Path> {
    let (segments, rest) = dotted(argument);
    let is_base = !segments.is_empty() && (rest.is_empty() || rest.starts_with('['));
    is_base.then_some(Path {
        root: PathRoot::Scope,
        segments,
    })
}

fn field(statement: &str) -> Option<Field> {
    let (name, rest) = split_word(statement);
    let annotation = scan::split(rest.strip_prefix(':')?, b'=').next()?;
    // A constructor made from the fields takes no argument for a class variable.
    let is_shared = dotted(annotation)
        .0
        .last()
        .is_some_and(|name| name == "ClassVar");
    (!is_shared).then(|| Field {
        name: Name::new(name),
        ty: parse(annotation),
        default: None,
    })
}

/// The type that an annotation names. A union is its first member other than `None`.
pub(super) fn parse(annotation: &str) -> Option<TypeRef> {
    union(annotation, 0)
}

fn union(text: &str, depth: u32) -> Option<TypeRef> {
    if depth > MAX_DEPTH {
        return None;
    }
    scan::split(text, b'|').find_map(|member| single(member, depth + 1))
}

fn single(text: &str, depth: u32) -> Option<TypeRef> {
    if let Some(quote) = text
        .chars()
        .next()
        .filter(|first| matches!(first, '"' | '\''))
    {
        return union(text.trim_matches(quote), depth);
    }
    if let Some((inner, _)) = scan::bracketed(text, '(') {
        return union(inner, depth);
    }
    let (segments, rest) = dotted(text);
    let arguments = scan::bracketed(rest, '[').map_or("", |(inner, _)| inner);
    let mut arguments = scan::split(arguments, b',').map(|argument| union(argument, depth));
    match segments.last()?.as_str() {
        "None" | "Literal" => None,
        "Optional" | "Union" => arguments.flatten().next(),
        "Annotated" | "Final" | "ClassVar" | "Required" | "NotRequired" | "InitVar" => {
            arguments.next()?
        }
        _ => Some(TypeRef {
            path: Path {
                root: PathRoot::Scope,
                segments,
            },
            args: arguments.flatten().collect(),
        }),
    }
}
