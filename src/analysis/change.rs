//! One replacement in a text, and where it moves the places around it.

use crate::project::{FileId, Span};

/// The bytes from `start` to `old_end` became those from `start` to `new_end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub(crate) start: u32,
    pub(crate) old_end: u32,
    pub(crate) new_end: u32,
}

impl Change {
    pub(crate) fn between(old: &str, new: &str) -> Self {
        const BLOCK: usize = 64;
        let (old, new) = (old.as_bytes(), new.as_bytes());
        let blocks = old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK));
        let mut start = blocks.take_while(|(a, b)| a == b).count() * BLOCK;
        start += old[start..]
            .iter()
            .zip(&new[start..])
            .take_while(|(a, b)| a == b)
            .count();
        let (old_rest, new_rest) = (&old[start..], &new[start..]);
        let blocks = old_rest
            .rchunks_exact(BLOCK)
            .zip(new_rest.rchunks_exact(BLOCK));
        let mut tail = blocks.take_while(|(a, b)| a == b).count() * BLOCK;
        let bytes = old_rest.iter().rev().zip(new_rest.iter().rev()).skip(tail);
        tail += bytes.take_while(|(a, b)| a == b).count();
        Self {
            start: start as u32,
            old_end: (old.len() - tail) as u32,
            new_end: (new.len() - tail) as u32,
        }
    }

    pub(crate) fn shift(&self, file: FileId, span: &mut Span) {
        if span.file == file {
            span.start = self.moved(span.start);
            span.end = if span.end <= self.start {
                span.end
            } else {
                self.moved(span.end)
            }
            .max(span.start);
        }
    }

    pub(crate) fn moved(&self, offset: u32) -> u32 {
        match offset.checked_sub(self.old_end) {
            Some(after) => self.new_end + after,
            None => offset.min(self.start),
        }
    }
}
