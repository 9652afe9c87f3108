//! `retrylint classify`: says what one response, or each of many, means.

mod answer;
pub(crate) mod curl;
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
use redact::Redactor;
use serde::Deserialize;
use serde_json::{Value, json};

use super::inputs::ConfigArgs;
use super::terminal;
use crate::classify::Response;
use crate::tables::{Provider, Tables};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A response as `curl -i` prints it [default: stdin]
    #[arg(value_name = "FILE", conflicts_with = "status")]
    file: Option<PathBuf>,
    /// Who sent it, such as openai, anthropic, gemini or http [default: recognised from the response]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The status, to give the response in options instead
    #[arg(long, value_name = "CODE")]
    status: Option<StatusCode>,
    /// A header, with `--status`; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", requires = "status")]
    header: Vec<String>,
    /// The body, with `--status`
    #[arg(
        long,
        value_name = "TEXT",
        requires = "status",
        allow_hyphen_values = true
    )]
    body: Option<String>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Read one JSON response a line, and answer each with one line of JSON
    #[arg(long, conflicts_with = "status")]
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
    let text;
    let (status, headers, body) = if let Some(status) = args.status {
        (
            status,
            headers_of_options(&args.header)?,
            args.body.as_deref().unwrap_or_default().as_bytes(),
        )
    } else {
        text = read_response(args)?;
        curl::parse(&text)?
    };
    let response = Response::new(status, &headers, body);
    let answer = Answer::new(
        provider.unwrap_or_else(|| tables.provider_of_response(&response)),
        &response,
    );
    match args.format {
        Format::Text => terminal::print(&answer.to_string()),
        Format::Json => terminal::deliver(
            &(serde_json::to_string_pretty(&answer)? + "\n"),
            false,
            None,
        ),
    }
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
    Ok(Answer::new(
        provider.unwrap_or_else(|| tables.provider_of_response(&response)),
        &response,
    ))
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
