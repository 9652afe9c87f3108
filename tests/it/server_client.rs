//! A small editor that drives the real language server over its standard input and output.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use tower_lsp_server::ls_types::Uri;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Editor {
    pub(crate) root: PathBuf,
    pub(crate) capabilities: Value,
    /// Every message from the server so far.
    pub(crate) received: Vec<Value>,
    server: Child,
    input: Option<ChildStdin>,
    output: Receiver<Value>,
    versions: HashMap<String, u64>,
    next_id: u64,
}

impl Editor {
    /// With `root` as its workspace, and able to show related places.
    pub(crate) fn start(root: &Path) -> Self {
        let related = json!({"textDocument": {"publishDiagnostics": {"relatedInformation": true}}});
        Self::start_with(root, &[""], &related)
    }

    /// If `root` has a folder called `home`, that is the home folder.
    pub(crate) fn start_with(root: &Path, folders: &[&str], capabilities: &Value) -> Self {
        let home = root.join("home");
        let mut server = Command::new(env!("CARGO_BIN_EXE_retrylint"))
            .arg("server")
            .envs(
                home.is_dir()
                    .then_some([("HOME", &home), ("USERPROFILE", &home)])
                    .into_iter()
                    .flatten(),
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdout = BufReader::new(server.stdout.take().unwrap());
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| read(&mut stdout)).try_for_each(|it| sender.send(it))
        });
        let mut editor = Self {
            root: root.to_owned(),
            capabilities: Value::Null,
            received: Vec::new(),
            input: server.stdin.take(),
            server,
            output,
            versions: HashMap::new(),
            next_id: 0,
        };
        let folders = folders
            .iter()
            .map(|name| json!({"uri": editor.uri(name), "name": name}));
        let params =
            json!({"capabilities": capabilities, "workspaceFolders": folders.collect::<Vec<_>>()});
        editor.capabilities = editor.request("initialize", params)["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    pub(crate) fn uri(&self, name: &str) -> String {
        Uri::from_file_path(self.root.join(name))
            .unwrap()
            .to_string()
    }

    pub(crate) fn open(&mut self, name: &str) {
        self.open_with(name, &fs::read_to_string(self.root.join(name)).unwrap());
    }

    pub(crate) fn open_with(&mut self, name: &str, text: &str) {
        let language = if name.ends_with(".rs") {
            "rust"
        } else {
            "python"
        };
        let version = self.next_version(name);
        let document = json!({"uri": self.uri(name), "languageId": language, "version": version, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub(crate) fn edit(&mut self, name: &str, start: (u64, u64), end: (u64, u64), text: &str) {
        self.change(name, json!([{"range": range(start, end), "text": text}]));
    }

    pub(crate) fn change(&mut self, name: &str, changes: Value) {
        let document = json!({"uri": self.uri(name), "version": self.next_version(name)});
        let mut params = json!({"textDocument": document});
        params["contentChanges"] = changes;
        self.notify("textDocument/didChange", params);
    }

    /// Applies the edits of a code action to one document.
    pub(crate) fn apply(&mut self, name: &str, action: &Value) {
        let mut edits = action["edit"]["changes"][self.uri(name)]
            .as_array()
            .unwrap()
            .clone();
        let start =
            |edit: &Value| ["line", "character"].map(|key| edit["range"]["start"][key].as_u64());
        edits.sort_by_key(start);
        let changes = edits
            .iter()
            .rev()
            .map(|it| json!({"range": it["range"], "text": it["newText"]}));
        self.change(name, changes.collect());
    }

    pub(crate) fn close(&mut self, name: &str) {
        self.notify(
            "textDocument/didClose",
            json!({"textDocument": {"uri": self.uri(name)}}),
        );
    }

    /// The diagnostics of the document's newest version.
    pub(crate) fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        self.diagnostics_when(name, |_| true)
    }

    /// Waits until the document has, or has no more, a diagnostic of the rule.
    pub(crate) fn wait_for_rule(
        &mut self,
        name: &str,
        rule: &str,
        is_wanted: bool,
    ) -> Option<Value> {
        let is_it = |diagnostic: &Value| diagnostic["code"] == rule;
        let found = self.diagnostics_when(name, |all| all.iter().any(is_it) == is_wanted);
        found.into_iter().find(is_it)
    }

    pub(crate) fn diagnostics_when(
        &mut self,
        name: &str,
        is_ready: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let (uri, version) = (self.uri(name), self.versions[name]);
        self.wait(|received| {
            let newest = &received.iter().rfind(|it| it["params"]["uri"] == uri)?["params"];
            let diagnostics = newest["diagnostics"].as_array()?;
            (newest["version"] == version && is_ready(diagnostics)).then(|| diagnostics.clone())
        })
    }

    /// A request about the document from `start` to `end`.
    pub(crate) fn ask(
        &mut self,
        method: &str,
        name: &str,
        start: (u64, u64),
        end: (u64, u64),
    ) -> Value {
        let params = self.place(name, start, end);
        self.request(&format!("textDocument/{method}"), params)
    }

    pub(crate) fn place(&self, name: &str, start: (u64, u64), end: (u64, u64)) -> Value {
        let range = range(start, end);
        let document = json!({"uri": self.uri(name)});
        json!({"textDocument": document, "position": range["start"], "range": range, "context": {"diagnostics": []}})
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        let mut response = self.response(id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub(crate) fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.send(json!({"id": self.next_id, "method": method}), params);
        self.next_id
    }

    pub(crate) fn response(&mut self, id: u64) -> Value {
        self.message(|it| it["id"] == id && it["method"].is_null())
    }

    pub(crate) fn message(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        self.wait(|received| received.iter().find(|it| is_it(it)).cloned())
    }

    pub(crate) fn hears_more(&mut self) -> bool {
        let message = self.output.recv_timeout(PATIENCE);
        message.map(|it| self.received.push(it)).is_ok()
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method}), params);
    }

    pub(crate) fn send_body(&mut self, body: &[u8]) {
        let header = format!("Content-Length: {}\r\n\r\n", body.len());
        let input = self.input.as_mut().unwrap();
        input
            .write_all(&[header.as_bytes(), body].concat())
            .unwrap();
    }

    pub(crate) fn close_input(&mut self) {
        self.input = None;
    }

    pub(crate) fn exit_status(&mut self) -> Option<i32> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(status) = self.server.try_wait().unwrap() {
                return status.code();
            }
            thread::sleep(Duration::from_millis(5));
        }
        panic!("the server is still running");
    }

    fn send(&mut self, mut message: Value, params: Value) {
        message["jsonrpc"] = json!("2.0");
        if !params.is_null() {
            message["params"] = params;
        }
        self.send_body(message.to_string().as_bytes());
    }

    fn wait<T>(&mut self, find: impl Fn(&[Value]) -> Option<T>) -> T {
        loop {
            self.received.extend(self.output.try_iter());
            if let Some(found) = find(&self.received) {
                return found;
            }
            match self.output.recv_timeout(PATIENCE) {
                Ok(message) => self.received.push(message),
                Err(error) => panic!(
                    "{error}; the last message was {}",
                    json!(self.received.last())
                ),
            }
        }
    }

    fn next_version(&mut self, name: &str) -> u64 {
        let version = self.versions.entry(name.to_owned()).or_default();
        *version += 1;
        *version
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

pub(crate) fn range(start: (u64, u64), end: (u64, u64)) -> Value {
    let position = |(line, character)| json!({"line": line, "character": character});
    json!({"start": position(start), "end": position(end)})
}

fn read(output: &mut impl BufRead) -> Option<Value> {
    let mut lines = output.lines().map_while(Result::ok);
    let length = lines
        .next()?
        .strip_prefix("Content-Length: ")?
        .parse()
        .ok()?;
    lines.next();
    serde_json::from_reader(output.take(length)).ok()
}
