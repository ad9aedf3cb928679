/** Runs `coase demo` in a terminal, and then opens its repository in a new window. */

import { existsSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as vscode from "vscode";
import { Server } from "./server";

export async function runDemo(server: Server): Promise<void> {
  if (!(await server.ready()) || !server.program) {
    return;
  }
  const parent = await mkdtemp(join(tmpdir(), "coase-"));
  const folder = join(parent, "demo");
  // The terminal would close with its program, and take the summary with it.
  const script = '"$0" demo "$1"; printf "\\nPress Enter to open it. "; read -r _';
  const terminal = vscode.window.createTerminal({
    name: "Coase demo",
    cwd: parent,
    shellPath: "/bin/sh",
    shellArgs: ["-c", script, server.program, folder],
  });
  terminal.show();
  const listener = vscode.window.onDidCloseTerminal(async (closed) => {
    if (closed === terminal) {
      listener.dispose();
      if (closed.exitStatus?.code === 0 && existsSync(folder)) {
        const options = { forceNewWindow: true };
        await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(folder), options);
      }
    }
  });
}
