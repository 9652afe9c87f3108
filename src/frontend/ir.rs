//! The one form that both languages are lowered to.
//!
//! Every call is a statement whose result goes to a slot, so an [`Expr`] has no effect and only a
//! statement can split a path. Temporaries are slots too, and are reused from one source statement to
//! the next, because a frame is copied whenever a path splits.

use crate::project::Span;

pub(crate) type Name = smol_str::SmolStr;
pub(crate) type Slot = u16;
pub(crate) type Label = u16;
pub(crate) type Block = Vec<Stmt>;

#[derive(Debug)]
pub(crate) struct Function {
    /// Empty for a lambda, a closure or an async block.
    pub(crate) name: Name,
    /// The signature, or its first line.
    pub(crate) header: Span,
    pub(crate) extent: Span,
    /// Parameter `i` lives in slot `i`. `self` is an ordinary first parameter.
    pub(crate) params: Vec<Param>,
    /// The name of each slot; empty for a temporary.
    pub(crate) slots: Vec<Name>,
    pub(crate) returns: Option<TypeRef>,
    pub(crate) body: Block,
    pub(crate) is_async: bool,
    pub(crate) is_generator: bool,
    /// No real body: a trait's signature, or only `...`, `pass` or `raise NotImplementedError`.
    pub(crate) is_abstract: bool,
    /// It holds an [`Expr::Closure`], so its frame may outlive the call.
    pub(crate) has_closures: bool,
}

#[derive(Debug)]
pub(crate) struct Param {
    pub(crate) name: Name,
    pub(crate) kind: ParamKind,
    pub(crate) ty: Option<TypeRef>,
    /// Run in the function's own frame when no argument is given.
    pub(crate) default: Option<Computed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParamKind {
    Plain,
    KeywordOnly,
    /// `*args`
    Rest,
    /// `**kwargs`
    Keywords,
}

/// An expression, with the statements that must run before it.
#[derive(Debug)]
pub(crate) struct Computed {
    pub(crate) setup: Block,
    pub(crate) value: Expr,
}

/// A declared type. Wrappers that do not change behaviour are gone (`&`, `dyn`, `impl`, `Box`, `Arc`,
/// `Rc`, `Pin`, `Mutex`, `RwLock`, `Optional`, `| None`, `Annotated`, quotes), and a type parameter is
/// replaced by its first bound. `Option`, `Result` and collections stay.
#[derive(Clone, Debug)]
pub(crate) struct TypeRef {
    pub(crate) path: Path,
    pub(crate) args: Vec<TypeRef>,
}

/// A name that is not a local. Python's `a.b.c` is one path when `a` is not a local.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub(crate) root: PathRoot,
    pub(crate) segments: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathRoot {
    /// Looked up from the enclosing definition.
    Scope,
    /// Bound by a Python import inside the function, with this many leading dots.
    Import(u8),
}

#[derive(Debug)]
pub(crate) struct Stmt {
    /// For a call, the whole call expression; for a compound statement, all of it.
    pub(crate) span: Span,
    pub(crate) kind: StmtKind,
}

#[derive(Debug)]
pub(crate) enum StmtKind {
    /// `x += y` is `x = x + y`.
    Assign(Place, Expr),
    Call(Box<Call>),
    /// `dest = decorator(function)`, leaving the function as it is when the decorator is unknown.
    Decorate {
        dest: Slot,
        decorator: Expr,
        function: Expr,
    },
    /// A Rust `async {}` block is a call of an async closure without parameters.
    Await {
        dest: Slot,
        value: Expr,
    },
    /// Rust's `?`.
    Propagate {
        dest: Slot,
        value: Expr,
    },
    /// `and` or `or` whose right side holds a call.
    Logic {
        dest: Slot,
        op: LogicOp,
        left: Expr,
        right: Computed,
    },
    If {
        test: Expr,
        test_span: Span,
        then: Block,
        otherwise: Block,
    },
    /// Also `if let`, `let else`, `matches!` and destructuring. With no arm matching, control goes on.
    Match {
        value: Expr,
        arms: Vec<Arm>,
    },
    /// One of the blocks runs and nothing says which, as in `select!`.
    Choose(Vec<Block>),
    Loop(Box<Loop>),
    /// A block that `Break` can leave.
    Labelled(Label, Block),
    Try(Box<Try>),
    /// One item of a Python `with` or `async with`; further items nest.
    With {
        context: Expr,
        dest: Option<Slot>,
        body: Block,
    },
    /// `None` is a bare `return`. A Rust function's tail is a `Return`; a Python one just ends.
    Return(Option<Expr>),
    /// `None` raises the error being handled again.
    Raise {
        error: Option<Expr>,
        cause: Option<Expr>,
    },
    /// `panic!` and its kin.
    Panic,
    Break(Label),
    Continue(Label),
    /// `yield from x` is a loop that yields each item.
    Yield(Expr),
    /// A call of a logger or logging macro. Its arguments are dropped.
    Log,
}

#[derive(Debug)]
pub(crate) struct Call {
    /// `None` when the source discards the result.
    pub(crate) dest: Option<Slot>,
    pub(crate) callee: Callee,
    pub(crate) args: Vec<Arg>,
    /// The last segment of the callee, such as `retry` in `(|| work()).retry(policy)`.
    pub(crate) name_span: Span,
    /// The turbofish, or else the type of the `let` that takes the result.
    pub(crate) ty: Option<TypeRef>,
    pub(crate) then: Then,
}

/// What the next statement does with a call's result.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Then {
    Other,
    Await,
    /// It awaits it, and nothing takes what that gives.
    AwaitAndDrop,
    Method(Name),
    /// It applies `?`, or matches it against `Ok(..)`.
    Unwrap,
}

impl Call {
    pub(crate) fn is_awaited(&self) -> bool {
        matches!(self.then, Then::Await | Then::AwaitAndDrop)
    }

    /// A standard lock gives a result and others give the guard itself, and only what follows tells which.
    pub(crate) fn is_read_as_result(&self) -> bool {
        match &self.then {
            Then::Method(next) => {
                next.starts_with("unwrap") || matches!(&**next, "expect" | "map_err" | "ok")
            }
            then => *then == Then::Unwrap,
        }
    }

    /// Whether it is made only for its effect.
    pub(crate) fn is_dropped(&self) -> bool {
        self.dest.is_none() || self.then == Then::AwaitAndDrop
    }
}

/// Adds a statement to a block, and tells the call before it what becomes of its result.
pub(super) fn push(block: &mut Block, stmt: Stmt) {
    if let Some(Stmt {
        kind: StmtKind::Call(call),
        ..
    }) = block.last_mut()
    {
        let is_result = |value: &Expr| matches!(value, Expr::Local(Local { up: 0, slot }) if call.dest == Some(*slot));
        call.then = match &stmt.kind {
            StmtKind::Await { value, .. } if is_result(value) => Then::Await,
            StmtKind::Propagate { value, .. } if is_result(value) => Then::Unwrap,
            StmtKind::Match { value, arms }
                if is_result(value)
                    && arms
                        .iter()
                        .any(|arm| matches!(arm.pattern, Pattern::Wrapped(Wrapper::Ok, _))) =>
            {
                Then::Unwrap
            }
            StmtKind::Call(next)
                if let Callee::Method(receiver, name) = &next.callee
                    && is_result(receiver) =>
            {
                Then::Method(name.clone())
            }
            _ => Then::Other,
        };
    }
    block.push(stmt);
}

/// Notes that nothing takes the result of the `await` that ends a block.
pub(super) fn drop_awaited(block: &mut Block) {
    if let [
        ..,
        Stmt {
            kind: StmtKind::Call(call),
            ..
        },
        _,
    ] = &mut block[..]
        && call.then == Then::Await
    {
        call.then = Then::AwaitAndDrop;
    }
}

#[derive(Debug)]
pub(crate) enum Callee {
    Value(Expr),
    Method(Expr, Name),
    /// Python's `super().name(..)`.
    Super(Name),
}

#[derive(Debug)]
pub(crate) struct Arg {
    pub(crate) kind: ArgKind,
    pub(crate) value: Expr,
}

#[derive(Debug)]
pub(crate) enum ArgKind {
    Positional,
    Keyword(Name),
    /// `*items`
    Spread,
    /// `**options`
    SpreadKeywords,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(crate) label: Label,
    /// `for attempt in range(5):`, `while tries < 3`, `loop`.
    pub(crate) header: Span,
    pub(crate) kind: LoopKind,
    pub(crate) body: Block,
    /// Python's `else`.
    pub(crate) otherwise: Block,
}

#[derive(Debug)]
pub(crate) enum LoopKind {
    /// Also `while True`, and `while let` with a `Match` that breaks.
    Forever,
    While(Computed),
    /// A pattern is taken apart at the top of the body. A comprehension is such a loop, which calls
    /// `append` on a new list or assigns into a new map.
    For {
        item: Slot,
        items: Expr,
    },
}

#[derive(Debug)]
pub(crate) struct Try {
    pub(crate) body: Block,
    pub(crate) handlers: Vec<Handler>,
    pub(crate) otherwise: Block,
    pub(crate) finally: Block,
}

#[derive(Debug)]
pub(crate) struct Handler {
    /// From `except` to its colon.
    pub(crate) header: Span,
    /// `None` is a bare `except`.
    pub(crate) classes: Option<Computed>,
    pub(crate) dest: Option<Slot>,
    pub(crate) body: Block,
}

#[derive(Debug)]
pub(crate) struct Arm {
    /// The pattern and its guard.
    pub(crate) header: Span,
    pub(crate) pattern: Pattern,
    pub(crate) guard: Option<Computed>,
    pub(crate) body: Block,
}

#[derive(Debug)]
pub(crate) enum Pattern {
    Any,
    /// `name` or `name @ pattern`.
    Bind(Slot, Box<Pattern>),
    /// A literal, a constant or a unit variant; Rust's `None` is [`Expr::None`].
    Equals(Expr),
    /// Both ends are included.
    Range(Option<Expr>, Option<Expr>),
    /// A variant, struct or class. Positional fields are named `0`, `1`.
    Record(Path, Vec<(Name, Pattern)>),
    /// `Some(p)`, `Ok(p)`, `Err(p)`.
    Wrapped(Wrapper, Box<Pattern>),
    Tuple(Vec<Pattern>),
    Or(Vec<Pattern>),
    /// It may or may not match, and binds these slots to something unknown.
    Opaque(Vec<Slot>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wrapper {
    Some,
    Ok,
    Err,
}

#[derive(Debug)]
pub(crate) enum Place {
    Local(Local),
    /// A name declared `global`, or an attribute of a module or class.
    Global(Path),
    Attr(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    /// Rust's `*place = ..`.
    Deref(Local),
    Unpack(Vec<Place>),
    Discard,
}

/// A slot of the function `up` closures out from this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Local {
    pub(crate) up: u8,
    pub(crate) slot: Slot,
}

#[derive(Debug)]
pub(crate) enum Expr {
    /// Something that is not modelled, with what it was computed from.
    Unknown(Vec<Expr>),
    None,
    /// Rust's `()`.
    Unit,
    Bool(bool),
    Number(f64, NumberKind),
    /// Text or bytes, with escapes resolved.
    Text(Box<str>),
    /// An f-string or `format!`.
    Format(Vec<Expr>),
    /// A part of a `Format` shown with `{:?}`, `{:#}` or `!r`.
    Verbose(Box<Expr>),
    Local(Local),
    Global(Path),
    /// Also a Rust field; a tuple's fields are `0`, `1`.
    Attr(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>, Span),
    /// `items[from:to]`, `items[from..to]`.
    Slice(Box<Expr>, Option<Box<Expr>>, Option<Box<Expr>>),
    Not(Box<Expr>),
    /// `-x` is `0 - x`.
    Binary(BinaryOp, Box<Expr>, Box<Expr>, Span),
    /// `a < b < c` is two of these under a `Logic`. `not in` and `is not` are under a `Not`.
    Compare(CompareOp, Box<Expr>, Box<Expr>, Span),
    Logic(LogicOp, Box<Expr>, Box<Expr>),
    /// A list, tuple, set, array or `vec!`. Items are positional or spread.
    List(Vec<Arg>),
    /// A key of `None` spreads another map.
    Map(Vec<(Option<Expr>, Expr)>),
    /// `from..to`, or `from..=to` if the flag is set.
    Range(Box<Expr>, Option<Box<Expr>>, bool),
    /// `Some(x)`, `Ok(x)`, `Err(x)`. Named without a call, they are closures that build this.
    Wrap(Wrapper, Box<Expr>),
    /// A struct or struct-variant literal, with its `..rest`.
    Record(Box<Record>),
    Closure(Box<Function>),
    /// `x as u64`, and a `let`, `const` or `static` with a numeric type.
    Cast(Box<Expr>, NumberKind),
    /// `&mut` of a local or a field. Other borrows and dereferences are dropped.
    Borrow(Box<Expr>),
    /// A `let` or an assignment with a declared type, which says what the value is if nothing else does.
    Declared(Box<Expr>, TypeRef),
}

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) span: Span,
    pub(crate) path: Path,
    pub(crate) fields: Vec<(Name, Expr)>,
    pub(crate) rest: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberKind {
    /// Python's `int`, which never overflows.
    BigInt,
    /// A Rust integer with this many bits for its magnitude (31 for `i32`); 0 when it has no suffix.
    Int(u8),
    Float,
    /// Seconds. Never a literal.
    Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Python's `/`.
    TrueDiv,
    /// Rust's `/`, which rounds down on integers.
    Div,
    /// Python's `//`.
    FloorDiv,
    Rem,
    Pow,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompareOp {
    /// Also `is`.
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogicOp {
    And,
    Or,
}
