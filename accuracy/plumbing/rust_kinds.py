"""Kinds of plumbing in Rust. Modules are inline, because a measured program is one file."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import indent

from .names import Names


@dataclass
class Style(Names):
    """The types that one program's added code passes down and up."""

    client: str
    input: str
    answer: str
    error: str

    @property
    def parameters(self) -> str:
        return f"client: &{self.client}, input: {self.input}"

    @property
    def result(self) -> str:
        return f"Result<{self.answer}, {self.error}>"

    def function(self, name: str, body: str) -> str:
        return f"async fn {name}({self.parameters}) -> {self.result} {{\n{indent(body, '    ')}\n}}"


def helpers(s: Style, outer: str, inner: str) -> str:
    names = [inner, *(s.name() for _ in range(s.random.choice([0, 2, 6, 12]))), outer]
    bodies = [
        "CALL",
        "let result = CALL;\nresult",
        "let value = CALL?;\nOk(value)",
        "let pair = (CALL, 1);\npair.0",
        "match CALL {\n    Ok(value) => Ok(value),\n    Err(error) => Err(error),\n}",
    ]
    return "\n\n".join(
        s.function(name, s.random.choice(bodies).replace("CALL", f"{below}(client, input).await"))
        for below, name in itertools.pairwise(names)
    )


def service(s: Style, outer: str, inner: str) -> str:
    worker, owner, method = s.class_name(), s.class_name(), s.name()
    return f"""struct {worker} {{
    client: {s.client},
}}

impl {worker} {{
    async fn {method}(&self, input: {s.input}) -> {s.result} {{
        {inner}(&self.client, input).await
    }}
}}

struct {owner} {{
    worker: std::sync::Arc<{worker}>,
}}

impl {owner} {{
    fn new(client: {s.client}) -> Self {{
        Self {{ worker: std::sync::Arc::new({worker} {{ client }}) }}
    }}

    async fn {method}(&self, input: {s.input}) -> {s.result} {{
        let outcome = self.worker.{method}(input).await?;
        Ok(outcome)
    }}
}}

{s.function(outer, f"{owner}::new(client.clone()).{method}(input).await")}"""


def trait_object(s: Style, outer: str, inner: str) -> str:
    base, method, factory = s.class_name(), s.name(), s.name()
    kinds = [s.class_name() for _ in range(s.random.choice([2, 5, 12]))]
    chosen = s.random.choice(kinds)
    signature = f"async fn {method}(&self, {s.parameters}) -> Option<{s.result}>"
    implementations = "\n\n".join(
        f"""struct {kind};

#[async_trait::async_trait]
impl {base} for {kind} {{
    {signature} {{
        {f"Some({inner}(client, input).await)" if kind == chosen else "let _ = (client, input); None"}
    }}
}}"""
        for kind in kinds
    )
    arms = "".join(f'        "{kind.lower()}" => Box::new({kind}),\n' for kind in kinds)
    return f"""#[async_trait::async_trait]
trait {base}: Send + Sync {{
    {signature};
}}

{implementations}

fn {factory}(kind: &str) -> Box<dyn {base}> {{
    match kind {{
{arms}        _ => panic!("no such kind: {{kind}}"),
    }}
}}

{s.function(outer, f'{factory}("{chosen.lower()}").{method}(client, input).await.expect("supported")')}"""


def generics(s: Style, outer: str, inner: str) -> str:
    base, real, wrapper, hook, run = s.class_name(), s.class_name(), s.class_name(), s.name(), s.name()
    return f"""trait {base} {{
    async fn {hook}(&self, input: {s.input}) -> {s.result};

    async fn {run}(&self, input: {s.input}) -> {s.result} {{
        self.{hook}(input).await
    }}
}}

struct {real}<'a>(&'a {s.client});

impl {base} for {real}<'_> {{
    async fn {hook}(&self, input: {s.input}) -> {s.result} {{
        {inner}(self.0, input).await
    }}
}}

struct {wrapper}<T> {{
    below: T,
}}

impl<T: {base}> {base} for {wrapper}<T> {{
    async fn {hook}(&self, input: {s.input}) -> {s.result} {{
        self.below.{run}(input).await
    }}
}}

{s.function(outer, f"{wrapper} {{ below: {real}(client) }}.{run}(input).await")}"""


def handler_map(s: Style, outer: str, inner: str) -> str:
    pending, handler, table = s.class_name(), s.class_name(), s.name()
    return f"""type {pending}<'a> = std::pin::Pin<Box<dyn std::future::Future<Output = {s.result}> + Send + 'a>>;
type {handler} = Box<dyn for<'a> Fn(&'a {s.client}, {s.input}) -> {pending}<'a> + Send + Sync>;

fn {table}() -> std::collections::HashMap<&'static str, {handler}> {{
    let mut handlers: std::collections::HashMap<&'static str, {handler}> = std::collections::HashMap::new();
    handlers.insert("off", Box::new(|_, _| panic!("switched off")));
    handlers.insert("main", Box::new(|client, input| Box::pin({inner}(client, input))));
    handlers
}}

{s.function(outer, f'let handlers = {table}(); let pending = handlers["main"](client, input); pending.await')}"""


def closure(s: Style, outer: str, inner: str) -> str:
    runner = s.name()
    job = s.random.choice([f"|| {inner}(client, input)", f"move || async move {{ {inner}(client, input).await }}"])
    return f"""async fn {runner}<T, F: std::future::Future<Output = T>>(job: impl FnOnce() -> F) -> T {{
    let done = job().await;
    done
}}

{s.function(outer, f"{runner}({job}).await")}"""


def modules(s: Style, outer: str, inner: str) -> str:
    parent, child, hidden = s.name(), s.name(), s.name()
    return f"""mod {parent} {{
    mod {child} {{
        use super::super::*;

{indent("pub " + s.function(hidden, f"super::super::{inner}(client, input).await"), " " * 8)}
    }}

    pub use self::{child}::{s.random.choice([hidden, "*"])};
}}

use {parent}::{hidden} as {outer};"""


def tracing(s: Style, outer: str, inner: str) -> str:
    traced = s.name()
    body = f"""use tracing::Instrument;
let started = std::time::Instant::now();
let outcome = {traced}(client, input).instrument(tracing::info_span!("{outer}")).await;
tracing::debug!(elapsed = ?started.elapsed(), "done");
outcome.inspect_err(|error| tracing::warn!(%error, "went wrong"))"""
    return f"""#[tracing::instrument(skip_all)]
{s.function(traced, f"{inner}(client, input).await")}

{s.function(outer, body)}"""


def options(s: Style, outer: str, inner: str) -> str:
    tests = "".join(
        f'if let Ok(value) = std::env::var("OPTION_{n}") {{\n    extras.insert("option_{n}", value.len() + {n});\n}}\n'
        for n in range(s.random.choice([5, 30, 120]))
    )
    body = f"""let mut extras = std::collections::BTreeMap::new();
{tests}tracing::debug!(?extras);
{inner}(client, input).await"""
    return s.function(outer, body)


def enum_dispatch(s: Style, outer: str, inner: str) -> str:
    mode, method = s.class_name(), s.name()
    return f"""pub enum {mode}<'a> {{
    Off,
    Live {{ client: &'a {s.client} }},
}}

impl {mode}<'_> {{
    async fn {method}(&self, input: {s.input}) -> {s.result} {{
        match self {{
            Self::Off => panic!("switched off"),
            Self::Live {{ client }} => {inner}(client, input).await,
        }}
    }}
}}

{s.function(outer, f"{mode}::Live {{ client }}.{method}(input).await")}"""


def error_wrapper(s: Style, outer: str, inner: str) -> str:
    wrapped, convert = s.class_name(), s.name()
    return f"""struct {wrapped} {{
    source: {s.error},
}}

impl From<{s.error}> for {wrapped} {{
    fn from(source: {s.error}) -> Self {{
        Self {{ source }}
    }}
}}

async fn {convert}({s.parameters}) -> Result<{s.answer}, {wrapped}> {{
    Ok({inner}(client, input).await?)
}}

{s.function(outer, f"{convert}(client, input).await.map_err(|wrapped| wrapped.source)")}"""


def extension_trait(s: Style, outer: str, inner: str) -> str:
    extension, method = s.class_name(), s.name()
    return f"""trait {extension} {{
    async fn {method}(&self, input: {s.input}) -> {s.result};
}}

impl {extension} for {s.client} {{
    async fn {method}(&self, input: {s.input}) -> {s.result} {{
        {inner}(self, input).await
    }}
}}

{s.function(outer, f"client.{method}(input).await")}"""


def singleton(s: Style, outer: str, inner: str) -> str:
    shared, method = s.class_name(), s.name()
    return f"""#[derive(Default)]
struct {shared} {{
    calls: std::sync::atomic::AtomicUsize,
}}

impl {shared} {{
    fn global() -> &'static Self {{
        static ONLY: std::sync::OnceLock<{shared}> = std::sync::OnceLock::new();
        ONLY.get_or_init(Self::default)
    }}

    async fn {method}(&self, {s.parameters}) -> {s.result} {{
        self.calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        {inner}(client, input).await
    }}
}}

{s.function(outer, f"{shared}::global().{method}(client, input).await")}"""


KINDS: list[Callable[[Style, str, str], str]] = [
    helpers,
    service,
    trait_object,
    generics,
    handler_map,
    closure,
    modules,
    tracing,
    options,
    enum_dispatch,
    error_wrapper,
    extension_trait,
    singleton,
]
DEPENDENCIES = 'async-trait = "0.1"\ntracing = "0.1"\n'
