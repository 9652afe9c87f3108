//! Keeps credentials out of what is printed. Servers quote keys back in their messages.

use std::sync::LazyLock;

use http::HeaderMap;
use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::tables::Provider;
use crate::tables::providers::Text;

const HIDDEN: &str = "[redacted]";

/// A header with one of these in its name holds a credential.
const SECRET_HEADERS: [&str; 6] = [
    "authorization",
    "cookie",
    "key",
    "secret",
    "-token",
    "password",
];

/// In each of these, what follows the first group is a credential.
static LABELLED: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    let label =
        r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|sig(?:nature)?|auth)";
    let quoted = r#"\\?"[^"]*"?|\\?'[^']*'?"#;
    [
        r#"(?i)((?:authorization|cookie)[\\"']*\s*[:=]\s*).+"#,
        r"(://)(?:[^\s/:]*:\S*|[^\s/]+)@",
        r"(^|[\s'\x22(=])[\w.-]+:[^\s/]+@",
        r"(?i)(\bbearer\s+)[^\s,]+",
        // Base64 has a capital or a digit inside it, and the "plan" of "Basic plan" has none.
        r"(\b(?i:basic)\s+)[\w+/]+[A-Z0-9+/=][\w+/=]*",
        &format!(r#"(?i)({label}(?: provided)?[\\"']*\s*(?:=>|[:=])\s*)(?:{quoted}|[^\s&]+)"#),
        &format!(r"(?i)(\b{label}(?: is| was)? )(?:{quoted}|[^\s\d]{{3,}}\d\S*)"),
    ]
    .map(pattern)
});

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w*+-]+(?:\.[\w-]{12,})*"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{30,}=*"));
static UUID: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"));

/// Shorter parts of a secret header, such as `Path` or `Lax`, are ordinary words.
const MIN_SECRET_LENGTH: usize = 6;

/// No word or model name has this many letters and digits in a row.
const MIN_RANDOM_LENGTH: usize = 20;

const MAX_CHARACTERS: usize = 400;

/// No more of a message is searched, or shown.
const MAX_READ_BYTES: usize = 8192;

pub(super) struct Redactor<'a> {
    key_prefixes: &'a [Text],
    secrets: Vec<&'a str>,
}

impl<'a> Redactor<'a> {
    pub(super) fn new(provider: &'a Provider, headers: &'a HeaderMap) -> Self {
        let secrets = headers
            .iter()
            .filter(|(name, _)| {
                SECRET_HEADERS
                    .iter()
                    .any(|part| name.as_str().contains(part))
            })
            .filter(|(name, _)| !name.as_str().contains("limit"))
            .filter_map(|(_, value)| value.to_str().ok())
            .flat_map(|value| {
                WORD.find_iter(value.as_bytes())
                    .map(|word| &value[word.range()])
            })
            .filter(|word| word.len() >= MIN_SECRET_LENGTH);
        Self {
            key_prefixes: &provider.key_prefixes,
            secrets: secrets.collect(),
        }
    }

    /// A message on one line, shortened, with whatever may be a credential hidden.
    pub(super) fn message(&self, text: &str) -> String {
        let text = hide(&without_labelled(text), &BASE64, is_base64);
        shortened(hide(&text, &WORD, |word| {
            self.is_key(word)
                || UUID.is_match(word.as_bytes())
                || word.split(['-', '_']).any(looks_random)
        }))
    }

    /// The same for an id, which looks random by nature.
    pub(super) fn id(&self, text: &str) -> String {
        shortened(hide(&without_labelled(text), &WORD, |word| {
            self.is_key(word)
        }))
    }

    fn is_key(&self, word: &str) -> bool {
        word.contains("***")
            || self
                .key_prefixes
                .iter()
                .any(|Text(prefix)| word.starts_with(prefix))
            || self.secrets.iter().any(|secret| word.contains(secret))
    }
}

fn without_labelled(text: &str) -> String {
    let mut read = text[..text.floor_char_boundary(MAX_READ_BYTES)].trim();
    let mut end = "";
    if text.len() > MAX_READ_BYTES {
        end = "…";
        // A credential that the cut goes through has lost its shape.
        read = read.trim_end_matches(|letter: char| letter.is_ascii_graphic());
    }
    let line = read.replace(is_unprintable, " ") + end;
    LABELLED.iter().fold(line, |text, labelled| {
        replace_all(&text, labelled, |found| {
            let at = if found[0].ends_with(b"@") { "@" } else { "" };
            format!("{}{HIDDEN}{at}", String::from_utf8_lossy(&found[1]))
        })
    })
}

fn hide(text: &str, candidates: &Regex, is_secret: impl Fn(&str) -> bool) -> String {
    replace_all(text, candidates, |found| {
        let found = String::from_utf8_lossy(&found[0]);
        if is_secret(&found) { HIDDEN } else { &found }.to_owned()
    })
}

fn replace_all(text: &str, pattern: &Regex, with: impl Fn(&Captures<'_>) -> String) -> String {
    String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), with)).into_owned()
}

fn shortened(mut text: String) -> String {
    if let Some((cut, _)) = text.char_indices().nth(MAX_CHARACTERS) {
        text.replace_range(cut.., "…");
    }
    text
}

/// Words are ASCII, so that a key is found where Chinese text runs into it.
fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text)
        .unicode(false)
        .build()
        .expect("the patterns are valid")
}

fn looks_random(run: &str) -> bool {
    run.len() >= MIN_RANDOM_LENGTH && run.contains(|letter: char| letter.is_ascii_digit())
}

/// Tells an AWS secret from a URL's path, which has few capitals, and from a name in camel case, which is all letters.
fn is_base64(run: &str) -> bool {
    run.matches(char::is_uppercase).count() >= 4 && !run.chars().all(char::is_alphabetic)
}

/// Control characters drive a terminal, and the others reorder the text around them.
fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
