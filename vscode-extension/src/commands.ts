/** What menus, keys and rows pass to a command, turned into what the server takes. */

import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { Target } from "./protocol";
import { Runs } from "./runs";
import { Listener, Server } from "./server";

type Argument = Target | { target: Target } | undefined;

export function targeting(runs: Runs): Listener {
  return {
    attach(client: LanguageClient) {
      client.middleware.executeCommand = (command, [argument]: Argument[], next): unknown => {
        const given = argument && "target" in argument ? argument.target : argument;
        const workspace = runs.current;
        const target = given?.uri ? given : workspace && { uri: workspace.root };
        if (!target) {
          return undefined;
        }
        return command === "coase.showCitations"
          ? peekCitations(vscode.Uri.parse(target.uri))
          : next(command, [{ ...target, confirm: true }]);
      };
    },
  };
}

/** Without a selection, the whole document is the spec. */
export async function runSelection(server: Server): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (!editor) {
    void vscode.window.showInformationMessage("Open a spec, and select what you want built.");
    return;
  }
  const { start, end } = editor.selection;
  const plain = ({ line, character }: vscode.Position) => ({ line, character });
  const range = { start: plain(start), end: plain(end) };
  if (await server.ready()) {
    await vscode.commands.executeCommand("coase.run", {
      uri: editor.document.uri.toString(),
      range,
    });
  }
}

async function peekCitations(uri: vscode.Uri): Promise<void> {
  const top = new vscode.Position(0, 0);
  const run = vscode.commands.executeCommand;
  const found = await run<vscode.Location[]>("vscode.executeReferenceProvider", uri, top);
  const citations = found.filter((each) => each.uri.path !== uri.path);
  await run("editor.action.showReferences", uri, top, citations);
}
