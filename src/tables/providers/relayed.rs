//! The spend caps and daily quotas that any server may pass on from the provider behind it.

use std::sync::LazyLock;

use super::BUILT_IN;
use super::format::{Failure, Field, Table, Text};
use crate::classify::Class;

pub(crate) static RELAYED: LazyLock<Relayed> = LazyLock::new(Relayed::built_in);

#[derive(Default)]
pub(crate) struct Relayed {
    pub(crate) code_fields: Vec<Field>,
    /// Each row with the texts, if any, of which the body must hold one.
    pub(crate) rows: Vec<(Failure, Vec<Text>)>,
}

impl Relayed {
    fn built_in() -> Self {
        let mut relayed = Self::default();
        for (_, text) in BUILT_IN {
            let table: Table = toml::from_str(text).expect("built-in tables are valid");
            relayed.code_fields.extend(table.code_fields);
            let rows = table.failure.into_iter().map(toml::Spanned::into_inner);
            for row in rows.filter(|row| !row.codes.is_empty() || !row.phrases.is_empty()) {
                match row.class {
                    Class::SpendCap => relayed.rows.push((row, Vec::new())),
                    // Any API may say "per day" of a limit that it has not reached.
                    Class::DailyQuota => relayed.rows.push((row, table.clue_texts.clone())),
                    _ => {}
                }
            }
        }
        relayed
    }
}
