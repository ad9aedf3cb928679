/** Finds the `coase` program, and offers to install it if there is none. */

import { execFile } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const TIMEOUT_MS = 30_000;

export type Found = { program: string } | { problem: string };

interface PythonApi {
  environments: { getActiveEnvironmentPath(): { path: string } };
}

/** Finds the first program with the same major and minor version as the extension. */
export async function findProgram(version: string): Promise<Found> {
  const chosen = vscode.workspace.getConfiguration("coase").get<string>("path");
  let problem: string | undefined;
  for (const program of chosen ? [expand(chosen)] : await candidates()) {
    const found = await versionOf(program);
    if (found && release(found) === release(version)) {
      return { program };
    }
    problem ??= found
      ? `${program} is Coase ${found}, and this extension needs ${release(version)}.`
      : `${program} does not run as Coase.`;
  }
  return { problem: problem ?? "Coase is not installed." };
}

export async function offerInstall(problem: string): Promise<void> {
  const [install, choose] = ["Install from a Clone…", "Set Its Path"];
  const advice = "In a clone of its repository, run: uv tool install .";
  const answer = await vscode.window.showWarningMessage(`${problem} ${advice}`, install, choose);
  if (answer === choose) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "coase.path");
  } else if (answer === install) {
    const [clone] = (await pickFolder("Choose your clone of Coase")) ?? [];
    if (clone) {
      const terminal = vscode.window.createTerminal({ name: "Install Coase", cwd: clone });
      terminal.show();
      terminal.sendText("uv tool install --reinstall .", false);
    }
  }
}

function pickFolder(title: string): Thenable<vscode.Uri[] | undefined> {
  return vscode.window.showOpenDialog({ title, canSelectFolders: true, canSelectFiles: false });
}

async function candidates(): Promise<string[]> {
  const folders = [
    ...(await pythonFolders()),
    ...workspaceFolders().map((folder) => join(folder, ".venv", "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
    join(homedir(), ".local", "bin"), // Where uv and pipx install, which a desktop's PATH may lack.
  ];
  const programs = folders.filter(isAbsolute).map((folder) => join(folder, "coase"));
  return [...new Set(programs)].filter(isExecutable);
}

/** The Python extension names an environment by its interpreter, or by its folder. */
async function pythonFolders(): Promise<string[]> {
  try {
    const python = await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate();
    const path = python?.environments.getActiveEnvironmentPath().path;
    return path ? [dirname(path), join(path, "bin")] : [];
  } catch {
    return [];
  }
}

function workspaceFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
}

function expand(path: string): string {
  const [folder = homedir()] = workspaceFolders();
  const expanded = path.replace(/^~(?=\/)/, homedir).replace("${workspaceFolder}", () => folder);
  return expanded.includes("/") ? resolve(folder, expanded) : expanded;
}

function isExecutable(program: string): boolean {
  try {
    accessSync(program, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

async function versionOf(program: string): Promise<string | undefined> {
  try {
    const { stdout } = await promisify(execFile)(program, ["--version"], { timeout: TIMEOUT_MS });
    return /^coase (\S+)/.exec(stdout)?.[1];
  } catch {
    return undefined;
  }
}

function release(version: string): string {
  return version.split(".", 2).join(".");
}
