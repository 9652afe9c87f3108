//! Every use of a helper is judged, however many there are and wherever they stand.

use std::collections::BTreeSet;

use crate::common::Sandbox;

const MANY: usize = 1_000;
const CALLERS: usize = 12;

const PYTHON_HELPERS: &str = "import random, time
import openai
import tenacity

def insist(work):
    for attempt in range(3):
        try:
            return work()
        except openai.InternalServerError:
            if attempt == 2:
                raise
            time.sleep(random.random())

def persistent(times):
    def apply(function):
        @tenacity.retry(stop=tenacity.stop_after_attempt(times))
        def call(*args):
            return function(*args)
        return call
    return apply
";
const PYTHON_SERVICE: &str = "import random, time
import openai

class Service:
    def __init__(self, client):
        self.client = client

    def ask(self, text):
        for attempt in range(3):
            try:
                return self.client.responses.create(model='m', input=text)
            except openai.InternalServerError:
                if attempt == 2:
                    raise
                time.sleep(random.random())
";
const RUST_HELPERS: &str = "use async_openai::{Client, config::OpenAIConfig, error::OpenAIError};
use async_openai::types::chat::CreateChatCompletionRequest as Request;

async fn insist<T, F: Future<Output = Result<T, OpenAIError>>>(work: impl Fn() -> F) -> Result<T, OpenAIError> {
    let mut left = 2;
    loop {
        match work().await {
            Err(_) if left > 0 => left -= 1,
            outcome => return outcome,
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}

struct Service { client: Client<OpenAIConfig> }

impl Service {
    async fn ask(&self, request: Request) -> bool {
        for _ in 0..3 {
            if self.client.chat().create(request.clone()).await.is_ok() {
                return true;
            }
        }
        false
    }
}
";
const MANIFEST: (&str, &str) = (
    "Cargo.toml",
    include_str!("../../../fixtures/stock-manifest.toml"),
);

#[test]
fn a_thousand_faulty_uses_of_a_decorator_give_a_thousand_findings() {
    assert_each_reported("app.py", PYTHON_HELPERS, |n| {
        format!(
            "@persistent(times={})\ndef task_{n}(text):\n    \
             return openai.OpenAI().responses.create(model='m', input=text)\n",
            2 + n % 3
        )
    });
}

#[test]
fn a_thousand_faulty_uses_of_a_python_helper_give_a_thousand_findings() {
    assert_each_reported("app.py", PYTHON_HELPERS, |n| {
        format!(
            "def task_{n}(text):\n    \
             return insist(lambda: openai.OpenAI().responses.create(model='m', input=text))\n"
        )
    });
}

#[test]
fn a_thousand_faulty_uses_of_a_rust_helper_give_a_thousand_findings() {
    assert_each_reported("src/lib.rs", RUST_HELPERS, |n| {
        format!(
            "pub async fn task_{n}(request: Request) -> bool {{\n    let client = Client::new();\n    \
             insist(|| async {{ client.chat().create(request.clone()).await }}).await.is_ok()\n}}\n"
        )
    });
}

#[test]
fn one_faulty_python_caller_is_found_wherever_it_sorts() {
    assert_found_anywhere(("service.py", PYTHON_SERVICE), |n, is_faulty| {
        let text = format!(
            "import openai\nfrom service import Service\n\ndef task(text):\n    \
             return Service(openai.OpenAI({})).ask(text)\n",
            if is_faulty { "" } else { "max_retries=0" }
        );
        (format!("caller_{n:02}.py"), text)
    });
}

#[test]
fn one_faulty_rust_caller_is_found_wherever_it_sorts() {
    let modules: Vec<_> = (0..CALLERS)
        .map(|n| format!("pub mod caller_{n:02};\n"))
        .collect();
    let root = modules.concat() + RUST_HELPERS;
    assert_found_anywhere(("src/lib.rs", &root), |n, is_faulty| {
        let no_retries = ".with_http_service(ReqwestService::new(reqwest::Client::new()))";
        let text = format!(
            "use async_openai::{{Client, middleware::ReqwestService}};\nuse crate::{{Request, Service}};\n\n\
             pub async fn task(request: Request) -> bool {{\n    \
             Service {{ client: Client::new(){} }}.ask(request).await\n}}\n",
            if is_faulty { "" } else { no_retries }
        );
        (format!("src/caller_{n:02}.rs"), text)
    });
}

#[test]
fn a_named_file_gets_the_finding_that_its_constant_causes() {
    let caller = "import openai\nfrom limits import SDK_RETRIES\nfrom service import Service\n\n\
                  def task(text):\n    return Service(openai.OpenAI(max_retries=SDK_RETRIES)).ask(text)\n";
    let sandbox = Sandbox::new(&[("service.py", PYTHON_SERVICE), ("caller.py", caller)]);
    for (retries, findings) in [(0, 0), (2, 1)] {
        sandbox.write("limits.py", format!("SDK_RETRIES = {retries}\n"));
        assert_eq!(
            nested(&sandbox, "--force-exclude limits.py").len(),
            findings
        );
    }
}

fn assert_each_reported(path: &str, helpers: &str, faulty_use: fn(usize) -> String) {
    let text = helpers.to_owned() + &(0..MANY).map(faulty_use).collect::<String>();
    let sandbox = Sandbox::new(&[MANIFEST, (path, &text)]);
    let functions = nested(&sandbox, ".");
    assert_eq!(functions.len(), MANY);
    let wanted: BTreeSet<_> = (0..MANY).map(|n| format!("task_{n}")).collect();
    assert_eq!(BTreeSet::from_iter(functions), wanted);
}

/// `caller` gives the path and the text of a numbered caller, sound or faulty.
fn assert_found_anywhere(service: (&str, &str), caller: fn(usize, bool) -> (String, String)) {
    for faulty in [None, Some(0), Some(CALLERS / 2), Some(CALLERS - 1)] {
        let sandbox = Sandbox::new(&[MANIFEST, service]);
        for (path, text) in (0..CALLERS).map(|n| caller(n, faulty == Some(n))) {
            sandbox.write(&path, text);
        }
        let found = nested(&sandbox, ".").len();
        assert_eq!(found, usize::from(faulty.is_some()), "faulty: {faulty:?}");
    }
}

/// The function of each `nested-retry` finding.
fn nested(sandbox: &Sandbox, paths: &str) -> Vec<String> {
    let command = format!("check --isolated --select nested-retry --format json {paths}");
    let report = sandbox.run(&command).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| it["function"].as_str().unwrap().to_owned())
        .collect()
}
