//! What the outline finds, and where each definition ends.

use crate::frontend::FrontEnd;
use crate::frontend::outline::Def;
use crate::frontend::python::Python;
use crate::project::FileId;

/// Each definition's kind, name and lines.
fn outline(text: &str) -> String {
    let line = |offset: u32| text[..offset as usize].matches('\n').count() + 1;
    let defs = Python.outline(text).defs;
    let described = defs.iter().map(|def| {
        format!(
            "{:?} {} {}-{}",
            def.kind,
            def.name,
            line(def.start),
            line(def.end)
        )
    });
    described.collect::<Vec<_>>().join(", ")
}

const MODULE: &str = r#"import os
a, (b, *c) = d = 1, (2, 3)
class A(B):
    """def no(): pass"""
    x: int = 1
    y: str
    @retry
# a comment
    async def m(self):
        s = f"{d["k"]:'>{w}} {{" + '''
def no(): pass
''' + (1,
2) + \
3
    class Inner: z = 1
try:
    def f(): return 1
except E: g = lambda x=1: x
if __name__ == "__main__":
    v = f(k=1)
f(); v += 1
"#;

#[test]
fn finds_every_kind_of_definition() {
    assert_eq!(
        outline(MODULE),
        "Variable a 2-2, Variable b 2-2, Variable c 2-2, Variable d 2-2, Type A 3-15, Variable x 5-5, \
         Function m 7-14, Type Inner 15-15, Variable z 15-15, Function f 17-17, Variable g 18-18, \
         Script  19-20, Variable v 20-20, Script  21-21, Variable v 21-21"
    );
}

#[test]
fn line_ends_tabs_and_form_feeds_change_nothing() {
    let saved = MODULE
        .replace('\n', "\r\n")
        .replace("    ", "\t")
        .replace("class A", "\x0cclass A");
    assert_eq!(outline(saved.trim_end()), outline(MODULE));
}

#[test]
fn half_typed_code_costs_one_function() {
    for typed in ["call(1,", "x = 'text", "\"\"\"text", "f'{x", "f\"\"\"{x"] {
        let text = format!("def f():\n    {typed}\nx = 1\n@d\ndef g():\n    \"\"\"Text.\"\"\"\n");
        assert!(
            outline(&text).ends_with("Function g 4-6"),
            "{typed}: {}",
            outline(&text)
        );
    }
    assert_eq!(
        outline("def f(a,\nx = 1\n"),
        "Function f 1-1, Variable x 2-2"
    );
}

#[test]
fn damaged_text_gives_nested_definitions_that_lower() {
    const PIECES: [&str; 24] = [
        "\"", "'''", "f\"", "{", "}", "(", ")", "[", "\\", "\n", "\n    ", "#", ":", "=", ";", "é",
        "@", "def ", "class ", "if ", "else", "type ", "import ", "from ",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let mut text = MODULE.to_owned();
        for _ in 0..random.usize(1..6) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..12));
            text.replace_range(start..end, PIECES[random.usize(..PIECES.len())]);
        }
        let outline = Python.outline(&text);
        for (def, index) in outline.defs.iter().zip(0..) {
            let nests = |later: &Def| {
                later.start >= def.start && (later.start >= def.end || later.end <= def.end)
            };
            assert!(outline.defs[index as usize..].iter().all(nests), "{text}");
            Python.lower(FileId(0), &text, &outline, index);
        }
    }
}
