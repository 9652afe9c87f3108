//! What is asked of Git. Every command only reads, and none reaches the network.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// A commit, as far as it lies in `folder`. Paths start there.
pub(super) struct Commit {
    pub(super) folder: PathBuf,
    pub(super) id: String,
}

pub(super) struct Object {
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) path: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Link,
    Submodule,
}

/// A file of the commit that the work tree no longer has as it was.
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) moved_to: Option<PathBuf>,
}

const NO_GIT: &str = "`--since` needs git, which cannot be run";

impl Commit {
    /// Where `HEAD` parted from `reference`, so that what happened there since is held against nobody.
    pub(super) fn base_of(folder: &Path, reference: &str) -> Result<Self> {
        let is_shallow = run(folder, &["rev-parse", "--is-shallow-repository"])
            .with_context(|| format!("`--since` cannot read a repository at {}", folder.display()))?
            .starts_with("true");
        let deepen = "this is a shallow clone, so run `git fetch --unshallow`, or check out with \
                      `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab";
        let commit = format!("{reference}^{{commit}}");
        let Ok(id) = run(
            folder,
            &["rev-parse", "--verify", "--end-of-options", &commit],
        ) else {
            let advice = match (fetch_command(folder, reference), is_shallow) {
                (Some(fetch), true) => format!("run `{fetch}`, and {deepen}"),
                (Some(fetch), false) => format!("check the name, or run `{fetch}`"),
                (None, true) => deepen.to_owned(),
                (None, false) => "check the name".to_owned(),
            };
            bail!("there is no commit `{reference}` here; {advice}");
        };
        let Ok(base) = run(folder, &["merge-base", id.trim(), "HEAD"]) else {
            ensure!(
                is_shallow,
                "`{reference}` and HEAD have no commit in common"
            );
            bail!("the commit where HEAD parted from `{reference}` is missing; {deepen}");
        };
        Ok(Self {
            folder: folder.to_owned(),
            id: base.trim().to_owned(),
        })
    }

    pub(super) fn objects(&self) -> Result<Vec<Object>> {
        let listing = run(&self.folder, &["ls-tree", "-r", "-z", &self.id])?;
        let object = |line: &str| {
            let (fields, path) = line.split_once('\t')?;
            let mut fields = fields.split(' ');
            let kind = match fields.next()? {
                "120000" => Kind::Link,
                "160000" => Kind::Submodule,
                _ => Kind::File,
            };
            let (id, path) = (fields.nth(1)?.to_owned(), PathBuf::from(path));
            // A tree can be made by hand to hold `..`.
            let stays_inside = (path.components()).all(|it| matches!(it, Component::Normal(_)));
            stays_inside.then_some(Object { kind, id, path })
        };
        Ok(listing.split('\0').filter_map(object).collect())
    }

    /// Hands each object's bytes to `take`, in order.
    pub(super) fn read(
        &self,
        objects: &[Object],
        mut take: impl FnMut(&Object, &mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        // Through a pipe, Git and this process could each wait for the other to read.
        let mut ids = tempfile::tempfile()?;
        let lines: String = objects.iter().map(|it| format!("{}\n", it.id)).collect();
        ids.write_all(lines.as_bytes())
            .and_then(|()| ids.rewind())?;
        let mut command = git(&self.folder, &["cat-file", "--batch"]);
        command
            .stdin(ids)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().context(NO_GIT)?;
        let mut output = BufReader::new(child.stdout.take().context(NO_GIT)?);
        for object in objects {
            let mut header = String::new();
            output.read_line(&mut header)?;
            let size = header
                .split_whitespace()
                .nth(2)
                .and_then(|it| it.parse().ok());
            let size = size.with_context(|| {
                let (path, id) = (object.path.display(), &self.id);
                format!("this partial clone lacks {path} as of {id}; run `git fetch --refetch --no-filter`")
            })?;
            take(object, &mut output.by_ref().take(size))?;
            output.skip_until(b'\n')?;
        }
        child.wait()?;
        Ok(())
    }

    pub(super) fn changes(&self) -> Result<Vec<Change>> {
        let options = [
            "--relative",
            "--name-status",
            "--find-renames",
            "--diff-filter=a",
            "-z",
        ];
        let listing = run(
            &self.folder,
            &[&["diff-index"], &options[..], &[&self.id, "--"]].concat(),
        )?;
        let mut fields = listing.split('\0');
        let change = || {
            let (status, path) = (fields.next()?, fields.next()?.into());
            let moved_to = status.starts_with('R').then(|| fields.next()).flatten();
            Some(Change {
                path,
                moved_to: moved_to.map(PathBuf::from),
            })
        };
        Ok(std::iter::from_fn(change).collect())
    }

    /// The ignored files of the work tree. A folder stands for all that it holds.
    pub(super) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let arguments = [
            "ls-files",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "-z",
        ];
        let listing = run(&self.folder, &arguments)?;
        Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
    }
}

/// What brings the name that `reference` starts from, if a fetch can. A clone of one branch keeps no name for
/// another unless it is told to.
fn fetch_command(folder: &Path, reference: &str) -> Option<String> {
    let remotes = run(folder, &["remote"]).unwrap_or_default();
    let name = reference.split(['~', '^']).next().unwrap_or(reference);
    let is_id = name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let has_remote = |name: &str| remotes.lines().any(|it| it == name);
    let remote = Some("origin")
        .filter(|it| has_remote(it))
        .or(remotes.lines().next())?;
    Some(match name.split_once('/') {
        Some((remote, branch)) if has_remote(remote) => {
            format!("git fetch {remote} {branch}:refs/remotes/{name}")
        }
        _ if name == "HEAD" => return None,
        _ if is_id => format!("git fetch {remote} {name}"),
        _ => format!("git fetch {remote} {name}:{name}"),
    })
}

fn run(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = git(folder, arguments).output().context(NO_GIT)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git: {}",
        complaint.lines().next().unwrap_or_default()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).args(arguments);
    // A hook is started with these, and they would lead a submodule's commands to the outer repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    command.env("GIT_NO_LAZY_FETCH", "1");
    command
}
