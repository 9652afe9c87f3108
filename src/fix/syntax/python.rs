//! From tree-sitter's Python tree to ours.

use std::ops::Range;

use tree_sitter::TreeCursor;

use super::{Kind, Role, Tree};
use crate::frontend::parse_raw;
use crate::frontend::prose::line_comments;
use crate::project::Language;
use crate::text::line_start;

pub(super) fn parse(tree: &mut Tree, text: &str, range: Range<usize>) -> Option<()> {
    let start = line_start(text, range.start);
    let source = &text[start..range.end];
    // The parser takes quadratic time over a run of comments.
    let mut code = source.as_bytes().to_vec();
    for comment in line_comments(source, Language::Python) {
        code[comment].fill(b' ');
    }
    let parsed = parse_raw(&code)?;
    if parsed.root_node().has_error() {
        return None;
    }
    add(tree, &mut parsed.walk(), start, None);
    Some(())
}

fn add(tree: &mut Tree, cursor: &mut TreeCursor, offset: usize, parent: Option<usize>) {
    let node = cursor.node();
    if !node.is_named() || node.is_extra() {
        return;
    }
    let kind = kind(node.kind());
    let role = match kind {
        Kind::Block => Role::Body,
        _ => role(cursor.field_name().unwrap_or_default()),
    };
    let range = offset + node.start_byte()..offset + node.end_byte();
    let index = tree.open(kind, role, range, parent);
    if cursor.goto_first_child() {
        add(tree, cursor, offset, Some(index));
        while cursor.goto_next_sibling() {
            add(tree, cursor, offset, Some(index));
        }
        cursor.goto_parent();
    }
    tree.close(index);
}

fn kind(name: &str) -> Kind {
    match name {
        "function_definition" => Kind::Function,
        "lambda" => Kind::Closure,
        "decorator" => Kind::Decorator,
        "import_statement" | "import_from_statement" | "future_import_statement" => Kind::Import,
        "module" | "block" => Kind::Block,
        "expression_statement" => Kind::Statement,
        "assignment" => Kind::Assignment,
        "augmented_assignment" => Kind::Update,
        "for_statement" => Kind::For,
        "while_statement" => Kind::While,
        "if_statement" | "elif_clause" => Kind::If,
        "else_clause" => Kind::Else,
        "try_statement" => Kind::Try,
        "finally_clause" => Kind::Finally,
        "with_statement" => Kind::With,
        "except_clause" => Kind::Handler,
        "return_statement" => Kind::Return,
        "raise_statement" => Kind::Raise,
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "pass_statement" => Kind::Pass,
        "call" => Kind::Call,
        "argument_list" => Kind::Arguments,
        "keyword_argument" => Kind::Keyword,
        "list_splat" | "dictionary_splat" | "dictionary_splat_pattern" => Kind::Splat,
        "attribute" => Kind::Attribute,
        "identifier" => Kind::Name,
        "integer" | "float" => Kind::Number,
        "tuple" | "list" | "set" => Kind::Sequence,
        "parenthesized_expression" => Kind::Parenthesised,
        "await" => Kind::Await,
        "binary_operator" | "boolean_operator" | "comparison_operator" => Kind::Binary,
        "not_operator" | "unary_operator" => Kind::Unary,
        "conditional_expression" | "named_expression" => Kind::Loose,
        _ => Kind::Other,
    }
}

fn role(field: &str) -> Role {
    match field {
        "condition" => Role::Condition,
        "body" => Role::Body,
        "alternative" => Role::Otherwise,
        "function" => Role::Callee,
        "arguments" => Role::Arguments,
        "object" => Role::Object,
        "name" | "attribute" => Role::Name,
        "value" => Role::Value,
        "left" => Role::Left,
        "right" => Role::Right,
        "parameters" => Role::Parameters,
        "type" | "return_type" => Role::Type,
        _ => Role::None,
    }
}
