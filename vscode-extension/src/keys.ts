/** API keys, kept in secret storage. The server sends them with each request to the daemon. */

import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";
import * as protocol from "./protocol";
import { ClientFeature } from "./server";

const SECRET = "keys";
const COMMON_NAMES = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];
const OTHER = "Another variable…";

export class Keys implements ClientFeature {
  private client?: LanguageClient;

  constructor(private readonly secrets: vscode.SecretStorage) {}

  attach(client: LanguageClient): void {
    this.client = client;
    client.onDidChangeState(({ newState }) => newState === State.Running && this.send());
  }

  async send(): Promise<void> {
    const keys = Object.entries(await this.read()).map(([name, value]) => ({ name, value }));
    if (this.client?.isRunning()) {
      await this.client.sendNotification(protocol.keys, { keys });
    }
  }

  async edit(): Promise<void> {
    const keys = await this.read();
    const name = await pickName(Object.keys(keys));
    const prompt = "A run gets it when it starts or resumes. Leave it empty to remove the key.";
    const options = { title: name, prompt, password: true, ignoreFocusOut: true };
    const value = name && (await vscode.window.showInputBox(options))?.trim();
    if (name && value !== undefined) {
      await this.secrets.store(SECRET, JSON.stringify({ ...keys, [name]: value || undefined }));
      await this.send();
      vscode.window.setStatusBarMessage(`${name} is ${value ? "set" : "removed"}.`, 5000);
    }
  }

  private async read(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get(SECRET)) ?? "{}") as Record<string, string>;
  }
}

async function pickName(stored: string[]): Promise<string | undefined> {
  const items = [...new Set([...COMMON_NAMES, ...stored, OTHER])].map((label) => ({
    label,
    description: stored.includes(label) ? "set" : undefined,
  }));
  const picked = await vscode.window.showQuickPick(items, { title: "Which key?" });
  if (picked?.label !== OTHER) {
    return picked?.label;
  }
  return vscode.window.showInputBox({
    title: "The variable's name, as in api_key_env",
    validateInput: (name) => (/^[A-Za-z_]\w*$/.test(name) ? null : "Use letters, digits and _."),
  });
}
