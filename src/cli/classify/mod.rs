//! `retrylint classify`: says what one response, or each of many, means.

mod answer;
pub(crate) mod curl;
mod pasted;
mod redact;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::PathBuf;

use answer::Answer;
use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::Encoding;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use pasted::Ending;
use redact::Redactor;
use serde::Deserialize;
use serde_json::{Value, json};

use super::inputs::ConfigArgs;
use super::terminal;
use crate::classify::{Class, Response, Verdict, classify, classify_alone};
use crate::tables::{Provider, Tables};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A response as `curl -i` prints it, an SDK's exception, a log line or a body [default: stdin]
    #[arg(value_name = "FILE", conflicts_with = "body")]
    file: Option<PathBuf>,
    /// Who sent it, such as openai, anthropic, gemini or http [default: recognised from the response]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The status, for a body in `--body` or FILE
    #[arg(long, value_name = "CODE")]
    status: Option<StatusCode>,
    /// A header, with `--status`; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", requires = "status")]
    header: Vec<String>,
    /// The body or the exception, in place of FILE
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Read one JSON response a line, and answer each with one line of JSON
    #[arg(long, conflicts_with_all = ["status", "body"])]
    jsonl: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// One line of `--jsonl`.
#[derive(Deserialize)]
#[serde(expecting = "an object with a `status`")]
struct Line {
    provider: Option<String>,
    status: u16,
    headers: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    body: Value,
    now: Option<String>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let tables = &args.config.tables()?;
    let provider = args
        .provider
        .as_deref()
        .map(|name| named(tables, name))
        .transpose()?;
    if args.jsonl {
        return answer_lines(args, tables, provider);
    }
    let text = match &args.body {
        Some(body) => body.clone().into_bytes(),
        None if args.status.is_some() && args.file.is_none() => Vec::new(),
        None => read_response(args)?,
    };
    let text = without_styling(text);
    let headers = headers_of_options(&args.header)?;
    let answer = match args.status {
        Some(status) if status.as_u16() >= 400 && pasted::is_exception(&text) => {
            answer_pasted(tables, provider, &text, Some(status), &headers)?
        }
        Some(status) => answer_response(tables, provider, &Response::new(status, &headers, &text)),
        None => match curl::parse(&text) {
            Ok((status, headers, body)) => {
                answer_response(tables, provider, &Response::new(status, &headers, body))
            }
            Err(_) => answer_pasted(tables, provider, &text, None, &headers)?,
        },
    };
    match args.format {
        Format::Text => terminal::print(&answer.to_string()),
        Format::Json => terminal::deliver(
            &(serde_json::to_string_pretty(&answer)? + "\n"),
            false,
            None,
        ),
    }
}

fn answer_response(
    tables: &Tables,
    provider: Option<&Provider>,
    response: &Response<'_>,
) -> Answer {
    let provider = provider.unwrap_or_else(|| tables.provider_of_response(response));
    let verdict = classify(provider, response);
    Answer::new(provider, Some(response.status), response.headers, &verdict)
}

fn answer_pasted(
    tables: &Tables,
    provider: Option<&Provider>,
    text: &[u8],
    given: Option<StatusCode>,
    headers: &HeaderMap,
) -> Result<Answer> {
    let pasted = pasted::parse(text)?;
    let status = match pasted.ending {
        Some(Ending::Status(status)) => given.or(StatusCode::from_u16(status).ok()),
        _ => given,
    };
    // An error with no status is read like one inside a stream.
    let response = Response::new(status.unwrap_or_default(), headers, pasted.body.as_bytes());
    let sender = pasted.sender.and_then(|name| tables.provider(name));
    let provider = provider.unwrap_or_else(|| {
        let shown = tables.provider_of_response(&response);
        let fits = |sender: &&Provider| {
            shown.name() == "http" || classify_alone(sender, &response).is_explained
        };
        sender.filter(fits).unwrap_or(shown)
    });
    let mut verdict = classify(provider, &response);
    let mut note = None;
    match (status, pasted.ending) {
        _ if verdict.is_explained => {}
        (Some(_), _) => {
            note = (pasted.lacks_code && verdict.class == Class::RateLimit).then_some(
                "the text has no error code, and a spend cap can look the same: give the error's body",
            );
        }
        (None, Some(Ending::Unanswered(fault))) => {
            verdict = Verdict::unanswered(fault);
            note = Some("no response arrived");
        }
        (None, _) => bail!(
            "found no status and no known error: pipe from `curl -i`, paste the whole exception, or give `--status`"
        ),
    }
    Ok(Answer::new(provider, status, headers, &verdict).with_note(note))
}

fn answer_lines(args: &Args, tables: &Tables, provider: Option<&Provider>) -> Result<()> {
    let mut bad_lines = 0;
    for (line, number) in open(args)?.split(b'\n').zip(1u64..) {
        let line = line.context("cannot read the responses")?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.trim_ascii().is_empty() {
            continue;
        }
        let answer = match answer_line(line, tables, provider) {
            Ok(answer) => serde_json::to_string(&answer)?,
            Err(error) => {
                bad_lines += 1;
                // A parser's message can quote the line.
                let http = tables.provider_of_url("");
                let error = Redactor::new(http, &HeaderMap::new()).message(&format!("{error:#}"));
                json!({"error": error, "line": number}).to_string()
            }
        };
        match writeln!(io::stdout(), "{answer}") {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.context("cannot write the output")?,
        }
    }
    if bad_lines > 0 {
        bail!("{bad_lines} of the lines could not be read; each has an `error` in its place");
    }
    Ok(())
}

fn answer_line(line: &[u8], tables: &Tables, provider: Option<&Provider>) -> Result<Answer> {
    let line: Line = serde_json::from_slice(line)?;
    let status = StatusCode::from_u16(line.status)
        .map_err(|_| anyhow!("{} is no HTTP status", line.status))?;
    let mut headers = HeaderMap::new();
    for (name, values) in line.headers.unwrap_or_default() {
        let values = if let Value::Array(values) = values {
            values
        } else {
            vec![values]
        };
        for value in values {
            curl::add_header(&mut headers, name.as_bytes(), text_of(value).as_bytes());
        }
    }
    let body = text_of(line.body);
    let mut response = Response::new(status, &headers, body.as_bytes());
    if let Some(now) = line.now {
        let now: Timestamp = now
            .parse()
            .ok()
            .context("`now` is not a time such as 2027-01-01T00:00:00Z")?;
        response = response.received_at(now.try_into()?);
    }
    let provider = line
        .provider
        .map(|name| named(tables, &name))
        .transpose()?
        .or(provider);
    Ok(answer_response(tables, provider, &response))
}

/// Logs hold a body or a header's value as a string, or as the JSON that it was parsed to.
fn text_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn named<'a>(tables: &'a Tables, name: &str) -> Result<&'a Provider> {
    tables.provider(name).with_context(|| {
        let mut names: Vec<_> = tables.provider_names().collect();
        names.sort_unstable();
        format!(
            "unknown provider `{}`, expected one of {}",
            name.escape_debug(),
            names.join(", ")
        )
    })
}

fn headers_of_options(options: &[String]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (option, number) in options.iter().zip(1..) {
        // The option is not quoted back, since it may hold a key.
        let (name, value) = option
            .split_once(':')
            .with_context(|| format!("`--header` number {number} is not `NAME: VALUE`"))?;
        curl::add_header(&mut headers, name.as_bytes(), value.as_bytes());
    }
    Ok(headers)
}

/// The bytes stay as they are unless a byte order mark says otherwise, since a body may be binary.
fn read_response(args: &Args) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(args)?
        .read_to_end(&mut bytes)
        .context("cannot read the response")?;
    Ok(match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    })
}

/// Text from a terminal has colour codes, and text from a chat or a web page has no-break spaces.
fn without_styling(bytes: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&bytes) {
        Ok(text) if text.contains(['\x1b', '\u{a0}']) => {
            let plain = anstream::adapter::strip_str(text).to_string();
            plain.replace('\u{a0}', " ").into_bytes()
        }
        _ => bytes,
    }
}

fn open(args: &Args) -> Result<Box<dyn BufRead>> {
    match &args.file {
        Some(path) if path.as_os_str() != "-" => {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            Ok(Box::new(BufReader::new(file)))
        }
        None if io::stdin().is_terminal() => {
            bail!("no response to read: pipe from `curl -i`, name a file, or give `--status`")
        }
        _ => Ok(Box::new(io::stdin().lock())),
    }
}
