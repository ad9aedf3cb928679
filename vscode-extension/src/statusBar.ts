/** Shows the run's progress, cost and stop button, and enables the commands that apply. */

import * as vscode from "vscode";
import { Run } from "./protocol";
import { Runs } from "./runs";
import { setContext } from "./server";

const RUN_COMMANDS = [
  "pause",
  "stop",
  "resume",
  "say",
  "raiseBudget",
  "showDiff",
  "apply",
  "goBack",
];
const ICONS: Record<string, string> = {
  running: "loading~spin",
  planned: "checklist",
  paused: "debug-pause",
  verified: "pass-filled",
  stopped: "debug-stop",
};

export function showStatus(runs: Runs): vscode.Disposable {
  const progress = create("coase.progress", "Coase: Progress", "coase.tasks.focus", 2);
  const stop = create("coase.stop", "Coase: Stop", "coase.stop", 1);
  stop.text = "$(debug-stop) Stop";
  stop.tooltip = "Stop the run, and keep its work";
  stop.accessibilityInformation = { label: "Stop the run" };
  let enabled: string | undefined;

  function draw(): void {
    const run = runs.current?.run;
    if (run) {
      progress.text = summary(run);
      progress.tooltip = `Run ${run.id}, on ${run.branch}`;
    }
    progress[run ? "show" : "hide"]();
    stop[run?.state === "running" ? "show" : "hide"]();
    if (enabled !== run?.next.join()) {
      enabled = run?.next.join();
      void setContext("hasRun", run !== undefined);
      for (const command of RUN_COMMANDS) {
        void setContext(`can.${command}`, run?.next.includes(command) ?? false);
      }
    }
  }

  const listeners = [runs.onDidChange(draw), vscode.window.onDidChangeActiveTextEditor(draw)];
  return vscode.Disposable.from(progress, stop, ...listeners);
}

function create(id: string, name: string, command: string, priority: number): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem(id, vscode.StatusBarAlignment.Left, priority);
  item.name = name;
  item.command = command;
  return item;
}

function summary({ state, done, total, spent, budget }: Run): string {
  return `$(${ICONS[state] ?? "warning"}) Coase ${state}: ${done}/${total} · ${spent} of ${budget}`;
}
