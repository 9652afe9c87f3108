import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const PATH_SETTING = "retrylint.path";

let client: LanguageClient | undefined;
/** Restarts run one after another, so that two servers never show the same finding twice. */
let restarting = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  const outputChannel = vscode.window.createOutputChannel("retrylint", { log: true });
  const restart = (): Promise<void> =>
    (restarting = restarting.then(stop).then(() => start(outputChannel)));
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("retrylint.restart", restart),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration(PATH_SETTING)) {
        await restart();
      }
    }),
  );
  return restart();
}

export function deactivate(): Promise<void> {
  return restarting.then(stop);
}

async function start(outputChannel: vscode.LogOutputChannel): Promise<void> {
  const command = vscode.workspace.getConfiguration().get<string>(PATH_SETTING) || "retrylint";
  const documentSelector = ["python", "rust"].map((language) => ({ scheme: "file", language }));
  const starting = new LanguageClient(
    "retrylint",
    { command, args: ["server"] },
    { documentSelector, outputChannel },
  );
  try {
    await starting.start();
    client = starting;
  } catch {
    void vscode.window.showErrorMessage(
      `Could not run "${command}". Install retrylint, or set ${PATH_SETTING} to where it is.`,
    );
  }
}

async function stop(): Promise<void> {
  const running = client;
  client = undefined;
  // A server that has already died cannot be asked to stop, and that must not block a restart.
  await running?.dispose().catch(() => undefined);
}
