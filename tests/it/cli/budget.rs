//! Choosing call paths, and telling pauses from timeouts.

use serde_json::Value;

use crate::common::Sandbox;

const APP: &str = "import anthropic, boto3, openai, requests

def ask():
    return openai.OpenAI().responses.create(input='hi')

def ask_once():
    return openai.OpenAI(max_retries=0, timeout=9).responses.create(input='hi')

def claude():
    return anthropic.Anthropic().messages.create(model='m')

def post():
    return requests.post('https://api.groq.com/openai/v1/chat/completions')

def notify():
    for _ in range(3):
        try:
            return requests.post('https://hooks.slack.com/x').raise_for_status()
        except requests.HTTPError:
            pass

def ping():
    return requests.post('https://hooks.slack.com/x')
";

#[track_caller]
fn paths(arguments: &str) -> Vec<Value> {
    let run = Sandbox::new(&[("app.py", APP)]).run(&format!("budget --format json {arguments}"));
    run.json()["paths"].as_array().unwrap().clone()
}

#[track_caller]
fn functions(arguments: &str) -> String {
    let paths = paths(arguments);
    let mut names: Vec<_> = paths
        .iter()
        .map(|it| it["function"].as_str().unwrap())
        .collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn all_adds_the_model_calls_that_nothing_retries() {
    assert_eq!(functions(""), "ask claude notify");
    assert_eq!(functions("--all"), "ask ask_once claude notify post");
    let once = &paths("--all --provider openai")[1];
    assert_eq!(
        (&once["requests"], &once["attempt_seconds"]),
        (&1.into(), &9.0.into())
    );
}

#[test]
fn all_adds_the_model_calls_whose_client_is_unknown() {
    let app = "import importlib, requests
from langchain_core.language_models import BaseChatModel

def load(name) -> BaseChatModel:
    return getattr(importlib.import_module(name), name)()

def by_result(name):
    return load(name).with_config(tags=[]).invoke('hi')

def by_parameter(chosen: BaseChatModel):
    return chosen.invoke('hi')

def by_shape(client):
    return client.chat.completions.create(model='m')

async def by_name(model):
    return await model.ainvoke('hi')

def by_path(base):
    return requests.post(f'{base}/chat/completions')

def no_model(command):
    return command.invoke('hi')
";
    let project = Sandbox::new(&[("app.py", app)]);
    let listed = |arguments| {
        let document = project
            .run(&format!("budget --format json {arguments}"))
            .json();
        let paths = document["paths"].as_array().unwrap().iter();
        let mut listed: Vec<_> = paths
            .map(|it| format!("{} {}", it["function"], it["requests"]).replace('"', ""))
            .collect();
        listed.sort_unstable();
        listed.join(", ")
    };
    let all = "by_name null, by_parameter null, by_path 1, by_result null, by_shape null";
    assert_eq!([listed("--all"), listed("--all --on 500")], [all; 2]);
    assert_eq!([listed(""), listed("--on 500")], ["", "by_path 1"]);
}

#[test]
fn provider_keeps_one_provider_or_target() {
    assert_eq!(functions("--all --provider OpenAI"), "ask ask_once");
    assert_eq!(functions("--all --provider groq"), "post");
    assert_eq!(functions("--provider remote"), "notify");
    let run = Sandbox::new(&[("app.py", APP)]).run("budget --provider opnai");
    run.assert_refused("unknown provider `opnai`; expected one of anthropic, ");
}

#[test]
fn a_providers_own_failure_applies_only_to_its_calls() {
    let on = |failure: &str| functions(&format!("--on {failure}")).replace(" post", "");
    assert_eq!(on("429:insufficient_quota"), "ask ask_once");
    assert_eq!(on("429:enforced_spend_limit_reached"), "claude");
    assert_eq!(on("429:a_code_of_our_own"), on("429"));
}

#[test]
fn pauses_are_shown_apart_from_timeouts() {
    let path = &paths("--provider anthropic --on 429")[0];
    assert_eq!(
        (&path["pause_seconds"], &path["seconds"]),
        (&1.5.into(), &1801.5.into())
    );
    // With no timeout there is no total to take them from.
    let project = Sandbox::new(&[(
        "app.py",
        &APP.replace("pass", "time.sleep(2)")
            .replace("import anthropic", "import time, anthropic"),
    )]);
    let text = project.run("budget --provider remote").stdout;
    assert!(
        text.contains(
            "3 requests when every request gets 429: up to 6 s of pauses; no limit on time"
        ),
        "{text}"
    );
}

#[test]
fn a_provider_is_found_in_a_transport_that_any_client_may_use() {
    let app = "import httpx, openai

class Insistent(httpx.BaseTransport):
    def __init__(self):
        self.inner = httpx.HTTPTransport()

    def handle_request(self, request):
        for _ in range(5):
            response = self.inner.handle_request(request)
            if response.status_code != 429:
                break
        return response

client = openai.OpenAI(max_retries=0, http_client=httpx.Client(transport=Insistent()))

def ask():
    return client.responses.create(input='hi')
";
    let run = Sandbox::new(&[("app.py", app)]).run("budget --provider openai --format json");
    assert_eq!(run.json()["paths"][0]["requests"], 5);
}

#[test]
fn one_failure_is_followed_to_a_request_that_is_costly_to_reach() {
    let options: String = (0..120)
        .map(|n| {
            format!(
                "    if os.environ.get('OPTION_{n}'):\n        extras['{n}'] = len(text) + {n}\n"
            )
        })
        .collect();
    let app = format!(
        "import openai, os, tenacity

@tenacity.retry(stop=tenacity.stop_after_attempt(4))
def ask(text):
    return send(text)

def send(text):
    extras = {{}}
{options}    return openai.OpenAI(max_retries=0).responses.create(input=text)
"
    );
    let run = Sandbox::new(&[("app.py", &app)]).run("budget --on 500 --format json");
    assert_eq!(run.json()["paths"][0]["requests"], 4);
}
