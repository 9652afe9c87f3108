//! The protocol's handlers. Each queues its event before it awaits anything, which keeps them in order.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::{
    ClientCapabilities, CodeActionKind, CodeActionOptions, CodeActionParams, CodeActionResponse,
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    DidCloseTextDocumentParams, DidOpenTextDocumentParams, DidSaveTextDocumentParams, Hover,
    HoverParams, InitializeParams, InitializeResult, InlayHint, InlayHintParams, MarkupKind,
    MessageType, OneOf, PositionEncodingKind, PublishDiagnosticsParams, ServerCapabilities,
    ServerInfo, TextDocumentSyncKind, TextDocumentSyncOptions, Uri, WorkspaceFolder,
    WorkspaceFoldersServerCapabilities, WorkspaceServerCapabilities,
};
use tower_lsp_server::{Client, LanguageServer};

use super::session::{self, Event, Inbox, Query};
use super::text::Encoding;
use super::view::{Abilities, View, path_of};
use super::{actions, explain};

pub(super) struct Backend {
    inbox: Inbox,
    was_shut_down: Arc<AtomicBool>,
}

/// What the session tells the client unasked.
pub(super) enum Notice {
    Diagnostics(PublishDiagnosticsParams),
    Error(String),
    HintsChanged,
}

impl Backend {
    pub(super) fn start(client: Client, was_shut_down: Arc<AtomicBool>) -> Self {
        let (notices, mut outbox) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(notice) = outbox.recv().await {
                tell(&client, notice).await;
            }
        });
        Self {
            inbox: session::start(notices),
            was_shut_down,
        }
    }

    /// `None` for a document that is not checked.
    async fn ask<T: Send + 'static>(
        &self,
        uri: &Uri,
        needs_fixed_text: bool,
        answer: impl FnOnce(&View) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(path) = path_of(uri) else {
            return Ok(None);
        };
        let (reply, answered) = oneshot::channel();
        let answer = Box::new(move |view: Option<&View>| {
            // A request that was cancelled has nobody waiting.
            if !reply.is_closed() {
                let _ = reply.send(view.and_then(answer));
            }
        });
        self.inbox.send(Event::Query(Query {
            path,
            needs_fixed_text,
            answer,
        }));
        answered.await.map_err(|_| Error::content_modified())
    }
}

async fn tell(client: &Client, notice: Notice) {
    match notice {
        Notice::Diagnostics(it) => {
            client
                .publish_diagnostics(it.uri, it.diagnostics, it.version)
                .await
        }
        Notice::Error(message) => client.show_message(MessageType::ERROR, message).await,
        Notice::HintsChanged => {
            // This is a request, and diagnostics must not wait for its answer.
            let client = client.clone();
            tokio::spawn(async move { client.inlay_hint_refresh().await });
        }
    }
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let abilities = abilities(&params.capabilities);
        #[expect(
            deprecated,
            reason = "a client without workspace folders sends only this"
        )]
        let root = params.root_uri.as_ref().and_then(path_of);
        let folders = params
            .workspace_folders
            .map_or_else(|| Vec::from_iter(root), paths);
        self.inbox.send(Event::Started(abilities));
        self.inbox.send(Event::Folders {
            added: folders,
            removed: Vec::new(),
        });
        Ok(InitializeResult {
            capabilities: capabilities(abilities.encoding),
            server_info: Some(ServerInfo {
                name: env!("CARGO_PKG_NAME").to_owned(),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            }),
            ..InitializeResult::default()
        })
    }

    async fn shutdown(&self) -> Result<()> {
        self.was_shut_down.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.inbox.send(Event::Opened(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.inbox.send(Event::Changed(params));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.inbox.send(Event::Saved(params.text_document.uri));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.inbox.send(Event::Closed(params.text_document.uri));
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.inbox.send(Event::DiskTouched);
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.inbox.send(Event::Folders {
            added: paths(params.event.added),
            removed: paths(params.event.removed),
        });
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let at = params.text_document_position_params;
        let answer = move |view: &View| explain::hover(view, at.position);
        self.ask(&at.text_document.uri, false, answer).await
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        let lines = params.range.start.line..=params.range.end.line;
        let answer = move |view: &View| {
            let hints = explain::hints(view).into_iter();
            Some(
                hints
                    .filter(|hint| lines.contains(&hint.position.line))
                    .collect(),
            )
        };
        self.ask(&params.text_document.uri, false, answer).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let only = params.context.only;
        // A kind stands for all those beneath it.
        let is_asked = |kind: &str| {
            let is_above =
                |it: &CodeActionKind| format!("{kind}.").starts_with(&format!("{}.", it.as_str()));
            only.as_ref().map(|kinds| kinds.iter().any(is_above))
        };
        // Editors ask for actions at every move of the cursor, so all fixes are worked out only by name.
        let (quick, all) = (
            is_asked("quickfix") != Some(false),
            is_asked(actions::FIX_ALL) == Some(true),
        );
        let answer = move |view: &View| {
            let offers = quick.then(|| actions::offer(view, params.range));
            let offers = offers.into_iter().flatten().chain(actions::fix_all(view));
            Some(offers.map(Into::into).collect())
        };
        self.ask(&params.text_document.uri, all, answer).await
    }
}

fn paths(folders: Vec<WorkspaceFolder>) -> Vec<PathBuf> {
    folders.iter().filter_map(|it| path_of(&it.uri)).collect()
}

fn abilities(client: &ClientCapabilities) -> Abilities {
    let (document, workspace) = (client.text_document.as_ref(), client.workspace.as_ref());
    let encodings = client
        .general
        .as_ref()
        .and_then(|it| it.position_encodings.as_ref());
    let formats = document.and_then(|it| it.hover.as_ref()?.content_format.as_ref());
    let is_set = |flag: Option<bool>| flag == Some(true);
    Abilities {
        encoding: match encodings {
            Some(offered) if offered.contains(&PositionEncodingKind::UTF8) => Encoding::Utf8,
            _ => Encoding::Utf16,
        },
        shows_markdown: formats.is_some_and(|it| it.contains(&MarkupKind::Markdown)),
        shows_related: is_set(
            document.and_then(|it| it.publish_diagnostics.as_ref()?.related_information),
        ),
        refreshes_hints: is_set(workspace.and_then(|it| it.inlay_hint.as_ref()?.refresh_support)),
        checks_versions: is_set(
            workspace.and_then(|it| it.workspace_edit.as_ref()?.document_changes),
        ),
    }
}

fn capabilities(encoding: Encoding) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![
            CodeActionKind::QUICKFIX,
            CodeActionKind::new(actions::FIX_ALL),
        ]),
        ..CodeActionOptions::default()
    };
    ServerCapabilities {
        position_encoding: Some(match encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
        }),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(actions.into()),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                supported: Some(true),
                change_notifications: Some(OneOf::Left(true)),
            }),
            file_operations: None,
        }),
        ..ServerCapabilities::default()
    }
}
