use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::{Finding, Severity};
use crate::layer::{Count, FanOut};

pub(super) static RULE: Rule = Rule {
    name: "unbounded-fanout",
    severity: Severity::Warning,
    is_default: true,
    summary: "An LLM call starts at once for every item of a collection",
    check: Check::Project(check),
    docs: DOCS,
};

const HARMLESS_SIZE: u64 = 20;

fn check(survey: &Survey) -> Vec<Finding> {
    let mut fan_outs: Vec<&FanOut> = survey
        .facts
        .iter()
        .flat_map(|facts| &facts.fan_outs)
        .filter(|fan_out| fan_out.request.target.is_llm())
        .filter(|fan_out| fan_out.size.is_none_or(|size| size > HARMLESS_SIZE))
        .collect();
    fan_outs.sort_by_key(|fan_out| (fan_out.site, fan_out.request.site, fan_out.size));
    fan_outs.into_iter().map(finding).collect()
}

fn finding(fan_out: &FanOut) -> Finding {
    let message = match fan_out.size {
        Some(size) => format!("{size} LLM calls start at once, with nothing to limit them"),
        None => "an LLM call starts at once for every item, however many there are".to_owned(),
    };
    let help = "make each call take a slot from one `Semaphore` that all of them share, with about 10 slots";
    Report::new("all at once", message, help)
        .related(fan_out.request.site, "the request")
        .requests(fan_out.size.map_or(Count::Unbounded, Count::Exactly))
        .finish(&RULE, fan_out.site, fan_out.site, &fan_out.function)
}

const DOCS: Docs = Docs {
    what: "\
One LLM call for each item of a collection, all started at once by `asyncio.gather`, a
`TaskGroup`, `join_all` or `spawn` in a loop, when the size is up to the caller or above
20.

It is silent when a semaphore, limiter, pool, chunking or `buffer_unordered` bounds it
anywhere on the path.",
    why: "\
The burst grows with the input. It trips the rate limit, every call then retries at
about the same time, and the same burst comes back. No retry policy mends that.",
    cure: "\
Put a semaphore before any retry policy, shared by everything that uses the same
account. Ramp a large job up gradually. Send work that can wait to the provider's batch
endpoint, and cache a long prefix that the prompts share.",
    from_tables: None,
    limits: "\
It cannot tell that a caller only ever passes a few items, unless the code shows it.
Limits in a gateway or a connection pool are not seen.",
    python: Example {
        bad: r#"
import asyncio

import openai

client = openai.AsyncOpenAI()


async def ask(prompt):
    return await client.responses.create(model="gpt-5", input=prompt)


async def ask_all(prompts):
    return await asyncio.gather(*(ask(prompt) for prompt in prompts))
"#,
        good: r#"
import asyncio

import openai

client = openai.AsyncOpenAI()
slots = asyncio.Semaphore(8)


async def ask(prompt):
    async with slots:
        return await client.responses.create(model="gpt-5", input=prompt)


async def ask_all(prompts):
    return await asyncio.gather(*(ask(prompt) for prompt in prompts))
"#,
    },
    rust: Example {
        bad: r"
use async_openai::types::chat::CreateChatCompletionRequest;

pub async fn ask_all(requests: Vec<CreateChatCompletionRequest>) -> usize {
    let client = &async_openai::Client::new();
    let calls = requests
        .into_iter()
        .map(|request| async move { client.chat().create(request).await });
    let answers = futures::future::join_all(calls).await;
    answers.iter().flatten().count()
}
",
        good: r"
use async_openai::types::chat::CreateChatCompletionRequest;
use futures::StreamExt;

pub async fn ask_all(requests: Vec<CreateChatCompletionRequest>) -> usize {
    let client = &async_openai::Client::new();
    let calls = requests
        .into_iter()
        .map(|request| async move { client.chat().create(request).await });
    let answers: Vec<_> = futures::stream::iter(calls).buffer_unordered(8).collect().await;
    answers.iter().flatten().count()
}
",
    },
};
