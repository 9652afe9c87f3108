//! Recognises a finding's code after it was moved or renamed.

use crate::finding::Finding;
use crate::frontend::Program;
use crate::project::{FileId, Language};
use crate::text::fingerprint;

/// A fingerprint of the finding's layer. A decorator alone says too little, so there it is of the
/// whole definition.
pub(super) fn of(program: &Program, finding: &Finding) -> String {
    let Finding { span, extent, .. } = *finding;
    let around = || Some(program.span(program.def_at(span.file, span.start)?));
    let code = (span == extent).then(around).flatten().unwrap_or(extent);
    fingerprint(&skeleton(program.source(code), program.language(span.file)))
}

/// Whether a file has the function that a finding calls `Client.send`, `Client::send` or `<module>`.
pub(super) fn defines(program: &Program, file: FileId, function: &str) -> bool {
    let mut names = function.rsplit(['.', ':']).filter(|name| !name.is_empty());
    let Some(name) = names.next().filter(|name| *name != "<module>") else {
        return true;
    };
    let (owner, defs) = (names.next(), &program.outline(file).defs);
    defs.iter().filter(|def| def.name == name).any(|def| {
        let parent = def.parent.map(|index| defs[index as usize].name.as_str());
        parent == owner || owner.is_none() && program.language(file) == Language::Rust
    })
}

/// The punctuation, with `w` for each name or number, and no strings, comments or layout.
///
/// Baselines store its fingerprint, so it must stay the same in every release.
fn skeleton(code: &str, language: Language) -> String {
    let is_word = |character: &char| character.is_alphanumeric() || *character == '_';
    let mut skeleton = String::new();
    let mut rest = code.chars().peekable();
    while let Some(character) = rest.next() {
        match (language, character, rest.peek()) {
            (Language::Python, '#', _) | (Language::Rust, '/', Some('/')) => {
                rest.find(|next| *next == '\n');
            }
            (_, '"', _) | (Language::Python, '\'', _) => {
                while let Some(next) = rest.next().filter(|next| *next != character) {
                    rest.next_if(|_| next == '\\');
                }
            }
            _ if is_word(&character) => {
                while rest.next_if(is_word).is_some() {}
                skeleton.push('w');
            }
            _ if character.is_whitespace() || character == ',' => {}
            _ => skeleton.push(character),
        }
    }
    skeleton
}
