mod lowering;
mod outlines;
mod printer;
mod resolution;

use crate::frontend::outline::Lowered;
use crate::project::FileId;

/// Every definition of a text, lowered, with its name.
fn lower_all(text: &str) -> Vec<(String, Lowered)> {
    let outline = super::outline::outline(text);
    let defs = outline.defs.iter().zip(0..);
    defs.map(|(def, index)| {
        (
            def.name.to_string(),
            super::lower::lower(FileId(0), text, &outline, index),
        )
    })
    .collect()
}
