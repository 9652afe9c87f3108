//! What is noted of each file as it is read, so that the text of most is never needed again.

use super::guarded;
use crate::driver;
use crate::frontend::words::WordFilter;
use crate::project::SourceFile;
use crate::tables::Tables;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Sketch {
    pub(super) words: WordFilter,
    /// Where its candidates may be. `None` if they have not been looked for.
    pub(super) cues: Option<Vec<u32>>,
}

impl Sketch {
    pub(crate) fn new(file: &SourceFile, tables: &Tables) -> Self {
        let words = WordFilter::of_file(file.text(), file.language);
        let find = || driver::cues(file, &|word| words.may_mention(word), tables);
        Self {
            // A fault comes again when the file is searched, and is reported then.
            cues: guarded(find),
            words,
        }
    }

    pub(crate) fn has_cues(&self) -> bool {
        self.cues.as_ref().is_some_and(|cues| !cues.is_empty())
    }

    /// Other tables apply than those that they were found with.
    pub(crate) fn forget_cues(&mut self) {
        self.cues = None;
    }
}
