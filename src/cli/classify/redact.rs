//! Keeps credentials out of what is printed. Servers quote keys back in their messages.

use http::HeaderMap;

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

/// The word after one of these is a credential.
const WORD_LABELS: [&str; 9] = [
    "bearer",
    "key:",
    "key=",
    "key =",
    "key provided:",
    "token:",
    "token=",
    "secret:",
    "secret=",
];

/// So is all that follows one of these.
const LINE_LABELS: [&str; 2] = ["authorization:", "cookie:"];

/// Shorter parts of a secret header, such as `Path` or `Lax`, are ordinary words.
const MIN_SECRET_LENGTH: usize = 6;

/// No word or model name has this many letters and digits in a row.
const MIN_RANDOM_LENGTH: usize = 20;

const MAX_CHARACTERS: usize = 400;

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
            .flat_map(|value| value.split(|letter| !is_in_word(letter)))
            .filter(|word| word.len() >= MIN_SECRET_LENGTH);
        Self {
            key_prefixes: &provider.key_prefixes,
            secrets: secrets.collect(),
        }
    }

    /// A message on one line, shortened, with whatever may be a credential hidden.
    pub(super) fn message(&self, text: &str) -> String {
        self.clean(text, |word| word.split(['-', '_']).any(looks_random))
    }

    /// The same for an id or a code, which looks random by nature.
    pub(super) fn id(&self, text: &str) -> String {
        self.clean(text, |_| false)
    }

    fn clean(&self, text: &str, is_suspect: impl Fn(&str) -> bool) -> String {
        let mut shown = String::new();
        // What was read, in lower case and without quotes, so that a label shows in quoted JSON too.
        let mut before = String::new();
        for piece in text.trim().split_inclusive(|letter| !is_in_word(letter)) {
            let (word, separator) =
                piece.split_at(piece.trim_end_matches(|letter| !is_in_word(letter)).len());
            let follows = |labels: &[&str]| {
                labels
                    .iter()
                    .any(|label| before.trim_end().ends_with(label))
            };
            if follows(&LINE_LABELS) {
                return shown + HIDDEN;
            }
            let is_secret = !word.is_empty()
                && (follows(&WORD_LABELS) || self.is_key(word) || is_suspect(word));
            shown.push_str(if is_secret { HIDDEN } else { word });
            shown.extend(
                separator
                    .chars()
                    .map(|letter| if is_unprintable(letter) { ' ' } else { letter }),
            );
            if let Some((cut, _)) = shown.char_indices().nth(MAX_CHARACTERS) {
                return format!("{}…", &shown[..cut]);
            }
            before.extend(
                piece
                    .chars()
                    .filter(|letter| !"\"'\\".contains(*letter))
                    .flat_map(char::to_lowercase),
            );
        }
        shown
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

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_*+".contains(letter)
}

fn looks_random(run: &str) -> bool {
    run.len() >= MIN_RANDOM_LENGTH && run.contains(|letter: char| letter.is_ascii_digit())
}

/// Control characters drive a terminal, and the others reorder the text around them.
fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
