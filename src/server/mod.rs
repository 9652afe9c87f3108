//! The language server. It turns edits into calls of [`crate::analysis`], and findings into LSP.
//!
//! The protocol's handlers only queue [`session::Event`]s. One thread owns all state and takes them in
//! order, so an edit cannot overtake another, and a burst of edits is analysed once.

mod actions;
mod backend;
mod diagnostics;
mod explain;
mod held;
mod open_project;
mod rule_pages;
mod session;
mod text;
mod transport;
mod view;
mod watch;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tower_lsp_server::{LspService, Server};

/// Requests wait for the analysis. They must not hold up the edits and cancellations behind them.
const MAX_OPEN_MESSAGES: usize = 4096;

/// Serves on standard input and output, until `exit` or the end of the input.
pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let was_shut_down = Arc::new(AtomicBool::new(false));
    runtime.block_on(async {
        let backend = |client| backend::Backend::start(client, Arc::clone(&was_shut_down));
        let (service, socket) = LspService::new(backend);
        Server::new(
            transport::Input::start(),
            transport::Output::default(),
            socket,
        )
        .concurrency_level(MAX_OPEN_MESSAGES)
        .serve(service)
        .await;
    });
    rule_pages::remove();
    // The protocol asks for status 1 when the client did not say `shutdown` first.
    Ok(ExitCode::from(u8::from(
        !was_shut_down.load(Ordering::Relaxed),
    )))
}
