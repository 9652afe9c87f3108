//! The syntax around a finding, as one kind of tree for both languages.

mod python;
mod rust;

use std::ops::Range;

use crate::frontend::words::occurrences;
use crate::project::{FileId, Language, Span};
use crate::text::line_start;

/// One definition, or the head of a file.
pub(super) struct Tree {
    file: FileId,
    language: Language,
    /// A parent before its children, the root first.
    nodes: Vec<Entry>,
}

struct Entry {
    kind: Kind,
    role: Role,
    range: Range<usize>,
    parent: Option<usize>,
    /// The index after its last descendant.
    next: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    Closure,
    AsyncBlock,
    Decorator,
    Import,
    Block,
    /// An expression or an assignment that stands alone.
    Statement,
    Assignment,
    /// `+=` and the like.
    Update,
    For,
    /// Rust's `loop` too, which has no condition.
    While,
    If,
    Else,
    Try,
    Finally,
    With,
    Match,
    /// An `except` clause or a match arm.
    Handler,
    Return,
    Raise,
    Break,
    Continue,
    Pass,
    Call,
    Arguments,
    Keyword,
    /// `*args` or `**options`.
    Splat,
    Attribute,
    /// An identifier, or a whole Rust path.
    Name,
    Number,
    Sequence,
    Range,
    Parenthesised,
    Await,
    /// Two operands and an operator of any kind.
    Binary,
    Unary,
    /// An expression that needs brackets beside any operator.
    Loose,
    /// `let` as a condition.
    Let,
    Macro,
    Other,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Condition,
    Body,
    Otherwise,
    Callee,
    Arguments,
    Object,
    Name,
    Value,
    Left,
    Right,
    Parameters,
    Type,
    None,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    tree: &'a Tree,
    /// The whole file's.
    text: &'a str,
    index: usize,
}

impl Tree {
    /// `None` if that part of the text has a syntax error.
    pub(super) fn parse(text: &str, language: Language, part: Span) -> Option<Self> {
        let mut tree = Self {
            file: part.file,
            language,
            nodes: Vec::new(),
        };
        let range = part.start as usize..part.end as usize;
        match language {
            Language::Python => python::parse(&mut tree, text, range)?,
            Language::Rust => rust::parse(&mut tree, text, range)?,
        }
        Some(tree)
    }

    pub(super) fn root<'a>(&'a self, text: &'a str) -> Node<'a> {
        Node {
            text,
            tree: self,
            index: 0,
        }
    }

    fn open(
        &mut self,
        kind: Kind,
        role: Role,
        range: Range<usize>,
        parent: Option<usize>,
    ) -> usize {
        self.nodes.push(Entry {
            kind,
            role,
            range,
            parent,
            next: 0,
        });
        self.nodes.len() - 1
    }

    fn close(&mut self, index: usize) {
        self.nodes[index].next = self.nodes.len();
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.tree, other.tree) && self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.nodes[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub(super) fn kind(self) -> Kind {
        self.entry().kind
    }

    pub(super) fn is(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    pub(super) fn of_kind(self, kind: Kind) -> Option<Self> {
        self.is(kind).then_some(self)
    }

    pub(super) fn role(self) -> Role {
        self.entry().role
    }

    pub(super) fn is_loop(self) -> bool {
        matches!(self.kind(), Kind::For | Kind::While)
    }

    pub(super) fn language(self) -> Language {
        self.tree.language
    }

    pub(super) fn is_python(self) -> bool {
        self.tree.language == Language::Python
    }

    pub(super) fn start(self) -> usize {
        self.entry().range.start
    }

    pub(super) fn end(self) -> usize {
        self.entry().range.end
    }

    pub(super) fn span(self) -> Span {
        Span {
            file: self.tree.file,
            start: self.start() as u32,
            end: self.end() as u32,
        }
    }

    pub(super) fn text(self) -> &'a str {
        &self.text[self.entry().range.clone()]
    }

    pub(super) fn file_text(self) -> &'a str {
        self.text
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.span().contains(other.span())
    }

    pub(super) fn parent(self) -> Option<Self> {
        Some(self.at(self.entry().parent?))
    }

    /// The whole definition.
    pub(super) fn root(self) -> Self {
        self.at(0)
    }

    /// Itself first.
    pub(super) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// Itself first, then in the order of the source.
    pub(super) fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        (self.index..self.entry().next).map(move |index| self.at(index))
    }

    pub(super) fn all(self, kind: Kind) -> impl DoubleEndedIterator<Item = Self> {
        self.descendants().filter(move |node| node.is(kind))
    }

    pub(super) fn has(self, kind: Kind) -> bool {
        self.all(kind).next().is_some()
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |index| (index < self.entry().next).then(|| self.at(index));
        std::iter::successors(inside(self.index + 1), move |it| inside(it.entry().next))
    }

    pub(super) fn child(self, role: Role) -> Option<Self> {
        self.children().find(|child| child.role() == role)
    }

    pub(super) fn only_child(self) -> Option<Self> {
        let mut children = self.children();
        children.next().filter(|_| children.next().is_none())
    }

    pub(super) fn next_sibling(self) -> Option<Self> {
        let next = self.entry().next;
        (next < self.parent()?.entry().next).then(|| self.at(next))
    }

    pub(super) fn later_siblings(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.next_sibling(), |it| it.next_sibling())
    }

    pub(super) fn earlier_siblings(self) -> impl Iterator<Item = Self> {
        let siblings = self.parent().into_iter().flat_map(Self::children);
        siblings.take_while(move |sibling| *sibling != self)
    }

    /// The innermost node that holds a span.
    pub(super) fn covering(self, span: Span) -> Option<Self> {
        self.descendants().rfind(|node| node.span().contains(span))
    }

    pub(super) fn enclosing(self, kind: Kind) -> Option<Self> {
        self.ancestors().find(|node| node.is(kind))
    }

    /// The function, closure or `async` block that a `return` here would leave.
    pub(super) fn scope(self) -> Option<Self> {
        let mut around = self.ancestors().skip(1);
        around.find(|it| matches!(it.kind(), Kind::Function | Kind::Closure | Kind::AsyncBlock))
    }

    /// The loop that a `break` here would leave.
    pub(super) fn enclosing_loop(self) -> Option<Self> {
        let mut around = self.ancestors().skip(1);
        let found = around.find(|it| it.is_loop())?;
        (found.scope() == self.scope()).then_some(found)
    }

    /// The statement that holds it, or the body of a match arm that has no block.
    pub(super) fn statement(self) -> Option<Self> {
        self.ancestors().find(|node| {
            node.parent().is_some_and(|parent| {
                parent.is(Kind::Block) || parent.is(Kind::Handler) && node.role() == Role::Body
            })
        })
    }

    /// Without the brackets, `await` or statement around it.
    pub(super) fn bare(self) -> Self {
        match (self.kind(), self.only_child()) {
            (Kind::Statement | Kind::Parenthesised | Kind::Await, Some(inner)) => inner.bare(),
            _ => self,
        }
    }

    /// The call that this node is, or names.
    pub(super) fn call(self) -> Option<Self> {
        let parent = self.parent();
        match self.role() {
            _ if self.bare().is(Kind::Call) => Some(self.bare()),
            Role::Callee => parent,
            Role::Name => parent?.of_kind(Kind::Attribute)?.call(),
            _ => None,
        }
    }

    /// `sleep` for `time.sleep`, `thread::sleep` or a call of either.
    pub(super) fn last_name(self) -> &'a str {
        let inner = match self.kind() {
            Kind::Name => return self.text().rsplit("::").next().unwrap_or_default(),
            Kind::Call => self.child(Role::Callee),
            Kind::Attribute => self.child(Role::Name),
            _ => None,
        };
        inner.map_or("", Self::last_name)
    }

    /// `warn` for `tracing::warn!(..)`.
    pub(super) fn macro_name(self) -> &'a str {
        let path = self.text().split('!').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path)
    }

    pub(super) fn arguments(self) -> impl Iterator<Item = Self> {
        let list = self.child(Role::Arguments);
        list.into_iter().flat_map(Self::children)
    }

    /// What a method is called on.
    pub(super) fn receiver(self) -> Option<Self> {
        self.child(Role::Callee)?.child(Role::Object)
    }

    /// The call of a method on this node.
    pub(super) fn next_in_chain(self) -> Option<Self> {
        let attribute = self.parent().filter(|_| self.role() == Role::Object)?;
        attribute
            .parent()
            .filter(|_| attribute.role() == Role::Callee)
    }

    /// What stands between the first two operands.
    pub(super) fn operator(self) -> &'a str {
        let mut operands = self.children();
        let between = match (operands.next(), operands.next()) {
            (Some(left), Some(right)) => &self.text[left.end()..right.start()],
            _ => "",
        };
        between.trim_matches(|c: char| c.is_whitespace() || c == '\\')
    }

    /// Each use of a variable.
    pub(super) fn mentions(self, name: &str) -> impl DoubleEndedIterator<Item = Self> {
        self.all(Kind::Name).filter(move |node| {
            let is_member = |it: Self| matches!(it.kind(), Kind::Attribute | Kind::Keyword);
            node.text() == name
                && !(node.role() == Role::Name && node.parent().is_some_and(is_member))
        })
    }

    pub(super) fn line_start(self) -> usize {
        line_start(self.text, self.start())
    }

    /// The white space that its first line starts with.
    pub(super) fn indent(self) -> &'a str {
        let line = &self.text[self.line_start()..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub(super) fn starts_line(self) -> bool {
        self.line_start() + self.indent().len() == self.start()
    }

    /// One level of indentation, as the definition around it has it.
    pub(super) fn indent_step(self) -> &'a str {
        let step = |block: Self| {
            let first = block.children().next().filter(|it| it.starts_line())?;
            let step = first.indent().strip_prefix(block.parent()?.indent())?;
            (!step.is_empty()).then_some(step)
        };
        self.root()
            .all(Kind::Block)
            .find_map(step)
            .unwrap_or("    ")
    }
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    occurrences(text, word).next().is_some()
}
