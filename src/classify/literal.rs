//! Finds an error that is quoted in other text, as JSON or as Python prints a dict.

use std::str::Chars;

use super::body;

/// The first object in the text that has an error or a message, as JSON.
pub(crate) fn quoted_error(text: &str) -> Option<String> {
    first_error(text).or_else(|| first_error(&unescaped(text)?))
}

fn first_error(mut text: &str) -> Option<String> {
    loop {
        let mut letters = text[text.find('{')?..].chars();
        let json = object_as_json(&mut letters)?;
        let is_error = body::parse(json.as_bytes()).is_some_and(|object| {
            ["error", "message", "Message"]
                .iter()
                .any(|key| object.get(key).is_some())
        });
        if is_error {
            return Some(json);
        }
        text = letters.as_str();
    }
}

/// Reads up to the brace that closes the first one. It is `None` if the text ends before that.
fn object_as_json(letters: &mut Chars<'_>) -> Option<String> {
    const CONSTANTS: [(&str, &str); 3] = [("None", "null"), ("True", "true"), ("False", "false")];
    let (mut json, mut depth) = (String::new(), 0usize);
    loop {
        let rest = letters.as_str();
        if let Some((python, same)) = CONSTANTS.iter().find(|(it, _)| rest.starts_with(it)) {
            json.push_str(same);
            *letters = rest[python.len()..].chars();
            continue;
        }
        match letters.next()? {
            quote @ ('"' | '\'') => push_string(&mut json, letters, quote)?,
            letter => {
                json.push(letter);
                depth = depth + usize::from(letter == '{') - usize::from(letter == '}');
                if depth == 0 {
                    return Some(json);
                }
            }
        }
    }
}

fn push_string(json: &mut String, letters: &mut Chars<'_>, quote: char) -> Option<()> {
    json.push('"');
    loop {
        match letters.next()? {
            letter if letter == quote => break,
            '"' => json.push_str("\\\""),
            '\\' => match letters.next()? {
                '\'' => json.push('\''),
                'x' => json.push_str("\\u00"),
                'U' => json.push_str("\\\\U"),
                letter => json.extend(['\\', letter]),
            },
            // A terminal breaks a long line anywhere.
            '\r' | '\n' => {}
            '\t' => json.push(' '),
            letter => json.push(letter),
        }
    }
    json.push('"');
    Some(())
}

/// Undoes one round of quoting, as by `repr` or a logger, if the text shows any.
fn unescaped(text: &str) -> Option<String> {
    text.contains('\\').then(|| {
        let undo = |piece: &str| {
            piece
                .replace("\\n", "\n")
                .replace("\\\"", "\"")
                .replace("\\'", "'")
        };
        let pieces: Vec<_> = text.split("\\\\").map(undo).collect();
        pieces.join("\\")
    })
}
