//! A scratch project, and the real binary run inside it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Sandbox(TempDir);

/// How a run ended, and all that it printed.
pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    /// A repository that holds these files.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::Builder::new().prefix("app").tempdir().unwrap());
        fs::create_dir(sandbox.path(".git")).unwrap();
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox
    }

    /// A repository that holds a copy of `examples/project`.
    pub(crate) fn example() -> Self {
        let sandbox = Self::new(&[]);
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/project");
        for entry in ignore::Walk::new(&root).map(Result::unwrap) {
            if entry.path().is_file() {
                let inside = entry.path().strip_prefix(&root).unwrap();
                sandbox.write(inside.to_str().unwrap(), fs::read(entry.path()).unwrap());
            }
        }
        sandbox
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} lacks `{old}`");
        self.write(path, self.read(path).replace(old, new));
    }

    /// The binary with these space-separated arguments, whatever colours the caller's shell asks for.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_retrylint"));
        command.current_dir(self.0.path());
        command.args(arguments.split_whitespace());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments), "")
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command, stdin: &str) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(stdin.as_bytes()).unwrap();
        drop(pipe);
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// Asserts that the run was refused with this message, and gave no result.
    #[track_caller]
    pub(crate) fn assert_refused(&self, message: &str) {
        let is_refused = self.status == 2 && self.stdout.is_empty();
        assert!(
            is_refused && self.stderr.contains(message),
            "expected `{message}`\n{self}"
        );
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            status,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "{stdout}----- stderr\n{stderr}----- exit status {status}"
        )
    }
}
