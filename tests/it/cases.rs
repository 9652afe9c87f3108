//! The cases in `fixtures/`, for any test to use. `fixtures/README.md` gives their format.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rayon::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A small project, and what the linter should say of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Case {
    /// The Markdown file and the line of the case's heading.
    pub(crate) place: (String, usize),
    pub(crate) name: String,
    pub(crate) files: Vec<File>,
    /// The rules to run. Empty means the default ones.
    pub(crate) rules: Vec<String>,
    /// A failure, as `budget --on` spells it, and the worst request count on it.
    pub(crate) requests: Vec<(String, Value)>,
    /// How many retry layers the closing line must count.
    pub(crate) layers: Option<usize>,
    /// The kinds of rewrite that are known to change what is said of it.
    pub(crate) varies_with: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct File {
    pub(crate) path: String,
    /// Without the `expect:` comments.
    pub(crate) text: String,
    /// For each line of `text`, its line in the Markdown file.
    pub(crate) origins: Vec<usize>,
    /// Lines of `text`, from 1, each with a rule that must fire there.
    pub(crate) expected: Vec<(usize, String)>,
}

/// Every case whose file or heading holds the text in `RETRYLINT_CASE`, if that is set.
pub(crate) fn all() -> Vec<Case> {
    let filter = env::var("RETRYLINT_CASE").unwrap_or_default();
    let folder = root().join("fixtures");
    let mut cases = Vec::new();
    for path in files_under(&folder) {
        if path.extension().is_some_and(|end| end == "md") && !path.ends_with("README.md") {
            cases.extend(parse(
                &relative(&path, root()),
                &fs::read_to_string(&path).unwrap(),
            ));
        }
    }
    cases.retain(|case| case.title().contains(&filter));
    assert!(!cases.is_empty(), "no case matches `{filter}`");
    cases
}

/// Judges the cases in parallel, and fails with every complaint at once.
pub(crate) fn assert_all(
    cases: &[Case],
    judge: impl Fn(&Case) -> Result<Vec<String>, String> + Sync,
) {
    let wrong: Vec<String> = cases
        .par_iter()
        .filter_map(|case| {
            let complaints = judge(case).unwrap_or_else(|error| vec![error]);
            (!complaints.is_empty())
                .then(|| format!("{}\n    {}", case.title(), complaints.join("\n    ")))
        })
        .collect();
    assert!(
        wrong.is_empty(),
        "{}\n\n{} of {} cases are wrong",
        wrong.join("\n"),
        wrong.len(),
        cases.len()
    );
}

impl Case {
    pub(crate) fn title(&self) -> String {
        format!("{}:{} {}", self.place.0, self.place.1, self.name)
    }

    /// Writes the project into a fresh folder. Rust code with no manifest gets the stock one.
    pub(crate) fn write(&self) -> TempDir {
        let folder = tempfile::Builder::new().prefix("case").tempdir().unwrap();
        if self.has(".rs") && !self.has("Cargo.toml") {
            let manifest = include_str!("../../fixtures/stock-manifest.toml");
            fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
        }
        for file in &self.files {
            let path = folder.path().join(&file.path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &file.text).unwrap();
        }
        folder
    }

    /// What `check --format json` prints in the folder from [`Case::write`].
    pub(crate) fn check(&self, folder: &Path) -> Result<Value, String> {
        self.check_with(folder, &["."])
    }

    /// Like [`Case::check`], with these paths and flags.
    pub(crate) fn check_with(&self, folder: &Path, arguments: &[&str]) -> Result<Value, String> {
        Ok(self.run_check(folder, arguments)?.0)
    }

    /// Like [`Case::check`], with the number of retry layers in the closing line.
    pub(crate) fn check_counting(&self, folder: &Path) -> Result<(Value, usize), String> {
        let (report, stderr) = self.run_check(folder, &["."])?;
        let layers = (stderr.rsplit_once(" retry layer"))
            .and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok())
            .ok_or_else(|| format!("no count of layers in: {stderr}"))?;
        Ok((report, layers))
    }

    pub(crate) fn run_check(
        &self,
        folder: &Path,
        arguments: &[&str],
    ) -> Result<(Value, String), String> {
        let rules = self.rules.join(",");
        let select = if rules.is_empty() {
            &[][..]
        } else {
            &["--select", &rules]
        };
        self.run(folder, "check", &[arguments, select].concat())
    }

    /// A complaint for each request count that `budget` gets wrong.
    pub(crate) fn wrong_counts(&self, folder: &Path) -> Result<Vec<String>, String> {
        let mut complaints = Vec::new();
        for (failure, sent) in &self.requests {
            let (budget, _) = self.run(folder, "budget", &[".", "--on", failure])?;
            // The worst path comes first, and a call with no retries has none.
            let said = budget["paths"]
                .get(0)
                .map_or(json!(1), |path| path["requests"].clone());
            if said != *sent {
                complaints.push(format!("on {failure}: sends {sent}, predicted {said}"));
            }
        }
        Ok(complaints)
    }

    /// The JSON that a command prints, and its standard error.
    fn run(
        &self,
        folder: &Path,
        command: &str,
        options: &[&str],
    ) -> Result<(Value, String), String> {
        let config = if self.has("retrylint.toml") {
            "--config=retrylint.toml"
        } else {
            "--isolated"
        };
        let output = Command::new(env!("CARGO_BIN_EXE_retrylint"))
            .current_dir(folder)
            .args([command, config, "--format", "json"])
            .args(options)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(format!(
                "`{command}` ended with {}: {}",
                output.status,
                stderr.trim()
            ));
        }
        serde_json::from_slice(&output.stdout)
            .map(|json| (json, stderr))
            .map_err(|error| format!("`{command}` printed no JSON: {error}"))
    }

    fn has(&self, ending: &str) -> bool {
        self.files.iter().any(|file| file.path.ends_with(ending))
    }

    fn file(&mut self, path: &str) -> &mut File {
        let index = self.files.iter().position(|file| file.path == path);
        let index = index.unwrap_or_else(|| {
            self.files.push(File::new(path, ""));
            self.files.len() - 1
        });
        &mut self.files[index]
    }
}

impl File {
    pub(crate) fn new(path: &str, text: &str) -> Self {
        Self {
            path: path.to_owned(),
            text: text.to_owned(),
            ..Self::default()
        }
    }

    fn push(&mut self, origin: usize, line: &str) {
        let marked = line
            .split_once("# expect:")
            .or_else(|| line.split_once("// expect:"));
        let (code, rules) = marked.unwrap_or((line, ""));
        self.text.push_str(code.trim_end());
        self.text.push('\n');
        self.origins.push(origin);
        let number = self.origins.len();
        self.expected
            .extend(items(rules).map(|rule| (number, rule.to_owned())));
    }
}

/// What stands before the first `##` heading is the start of every case in the file.
pub(crate) fn parse(source: &str, markdown: &str) -> Vec<Case> {
    let mut preamble = Case::default();
    let mut cases: Vec<Case> = Vec::new();
    let mut lines = (1..).zip(markdown.lines());
    while let Some((number, line)) = lines.next() {
        if let Some(name) = line.strip_prefix("## ") {
            cases.push(Case {
                place: (source.to_owned(), number),
                name: name.to_owned(),
                rules: preamble.rules.clone(),
                ..Case::default()
            });
            continue;
        }
        let inherited = preamble.files.clone();
        let case = cases.last_mut().unwrap_or(&mut preamble);
        if let Some(info) = line.strip_prefix("```") {
            let path = path_of(info)
                .unwrap_or_else(|| panic!("{source}:{number}: this block needs a file name"));
            let file = case.file(path);
            if let Some(start) = inherited
                .into_iter()
                .find(|start| start.path == path && file.text.is_empty())
            {
                *file = start;
            }
            for (number, line) in lines.by_ref().take_while(|(_, line)| *line != "```") {
                file.push(number, line);
            }
        } else if let Some(rules) = line.strip_prefix("rules:") {
            case.rules = items(rules).map(str::to_owned).collect();
        } else if let Some(kinds) = line.strip_prefix("varies with:") {
            case.varies_with = items(kinds).map(str::to_owned).collect();
        } else if let Some(layers) = line.strip_prefix("layers:") {
            let layers = layers.trim().parse();
            case.layers = Some(layers.unwrap_or_else(|error| panic!("{source}:{number}: {error}")));
        } else if let Some(counts) = line.strip_prefix("requests:") {
            case.requests.extend(items(counts).map(|item| {
                count(item)
                    .unwrap_or_else(|| panic!("{source}:{number}: `{item}` is not like `429 = 15`"))
            }));
        }
    }
    for case in &cases {
        assert!(!case.files.is_empty(), "{} has no code", case.title());
    }
    cases
}

/// The file that a fenced block stands for, from what follows its opening fence.
pub(crate) fn path_of(info: &str) -> Option<&str> {
    match info.split_whitespace().collect::<Vec<_>>()[..] {
        [_, path] => Some(path),
        ["python"] => Some("app.py"),
        ["rust"] => Some("src/lib.rs"),
        _ => None,
    }
}

fn count(item: &str) -> Option<(String, Value)> {
    let (failure, count) = item.split_once('=')?;
    let count = match count.trim() {
        "unbounded" => json!("unbounded"),
        "unknown" => Value::Null,
        number => json!(number.parse::<u64>().ok()?),
    };
    Some((failure.trim().to_owned(), count))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn relative(path: &Path, folder: &Path) -> String {
    let path = path.strip_prefix(folder).unwrap();
    path.to_str().unwrap().replace('\\', "/")
}

/// In order of name.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file())
        .collect()
}
