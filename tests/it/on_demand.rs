//! Holds the shortcuts that make a run fast equal to the long way round, on every case in `fixtures/`.

use std::fs;

use serde_json::Value;

use crate::cases;

#[test]
fn picking_candidates_loses_no_finding() {
    cases::assert_all(&cases::all(), |case| {
        let folder = case.write();
        let picked = case.check(folder.path())?;
        let exhaustive = case.check_with(folder.path(), &[".", "--exhaustive"])?;
        Ok(differences(&findings(&picked), &findings(&exhaustive)))
    });
}

#[test]
fn a_named_file_gets_the_findings_of_a_full_run() {
    let mut cases = cases::all();
    cases.retain(|case| sources(case).count() > 1);
    cases::assert_all(&cases, |case| {
        let folder = case.write();
        fs::create_dir(folder.path().join(".git")).unwrap();
        let full = case.check(folder.path())?;
        let mut complaints = Vec::new();
        for path in sources(case) {
            let alone = case.check_with(folder.path(), &[path, "--force-exclude"])?;
            let mut expected = findings(&full);
            expected.retain(|finding| {
                let related = finding["related"].as_array().unwrap().iter();
                related.chain([*finding]).any(|it| it["path"] == path)
            });
            // A finding may also depend on a file that it does not point at.
            let (alone, all) = (findings(&alone), findings(&full));
            expected.extend(alone.iter().filter(|it| all.contains(it)));
            let wrong = differences(&alone, &expected);
            complaints.extend(wrong.iter().map(|it| format!("naming {path}: {it}")));
        }
        Ok(complaints)
    });
}

fn sources(case: &cases::Case) -> impl Iterator<Item = &str> {
    let paths = case.files.iter().map(|file| &*file.path);
    paths.filter(|path| path.ends_with(".py") || path.ends_with(".rs"))
}

fn findings(report: &Value) -> Vec<&Value> {
    report["findings"].as_array().unwrap().iter().collect()
}

fn differences(found: &[&Value], expected: &[&Value]) -> Vec<String> {
    let only_in = |these: &[&Value], those: &[&Value], word: &str| -> Vec<String> {
        (these.iter().filter(|it| !those.contains(it)))
            .map(|it| format!("{word} {} at {}:{}", it["rule"], it["path"], it["line"]))
            .collect()
    };
    [
        only_in(expected, found, "lost"),
        only_in(found, expected, "extra"),
    ]
    .concat()
}
