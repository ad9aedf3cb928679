/** A run's diff, with comment threads that are sent as one request for changes. */

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { pageUri } from "./pages";
import * as protocol from "./protocol";
import { fileOf, isDiffOf, ReviewFiles, SCHEME, SIDES, uriOf } from "./reviewFiles";

/** The runs with pending comments, which the Comments view has to list after a reload. */
const UNSENT = "coase.unsentReviews";
type Unsent = Record<string, string | undefined>;

interface Comment extends vscode.Comment {
  thread: vscode.CommentThread;
  id?: string;
  saved: string;
}

export class Reviews implements vscode.Disposable {
  private readonly controller = vscode.comments.createCommentController("coase", "Coase");
  /** By run, then by id. */
  private readonly threads = new Map<string, Map<string, vscode.CommentThread>>();
  private readonly paths = new Map<string, string>();
  private readonly lastReceived = new WeakMap<vscode.CommentThread, protocol.Thread>();
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly files: ReviewFiles,
    private readonly memory: vscode.Memento,
  ) {
    this.controller.options = { prompt: "Reply…", placeHolder: "What should be different?" };
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        uri.scheme === SCHEME ? [new vscode.Range(0, 0, lineCount - 1, 0)] : [],
    };
    const { registerCommand } = vscode.commands;
    this.listeners = [
      files.onDidReceive((review) => this.draw(review)),
      registerCommand("coase.review.add", (reply: vscode.CommentReply) => this.add(reply)),
      registerCommand("coase.review.send", (reply: vscode.CommentReply) => this.send(reply)),
      registerCommand("coase.review.edit", (c: Comment) => setMode(c, vscode.CommentMode.Editing)),
      registerCommand("coase.review.cancel", (c: Comment) =>
        setMode(c, vscode.CommentMode.Preview),
      ),
      registerCommand("coase.review.save", (c: Comment) => rewrite(c, c.body as string)),
      registerCommand("coase.review.delete", (c: Comment) => rewrite(c, "")),
    ];
  }

  restore(): void {
    for (const [run, root] of Object.entries(this.memory.get<Unsent>(UNSENT, {}))) {
      void this.memory.update(UNSENT, { ...this.memory.get(UNSENT), [run]: undefined });
      void (root && this.files.load({ root, run }));
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.controller, ...this.listeners).dispose();
  }

  private async draw(review: protocol.Review): Promise<void> {
    const old = this.threads.get(review.run) ?? new Map<string, vscode.CommentThread>();
    const drawn = new Map(review.threads.map((each) => [each.id, this.thread(review, each, old)]));
    old.forEach((thread, id) => drawn.get(id) === thread || thread.dispose());
    this.threads.set(review.run, drawn);
    const root = review.threads.some(({ state }) => state === "pending") ? review.root : undefined;
    await this.memory.update(UNSENT, { ...this.memory.get(UNSENT), [review.run]: root });
    const paths = review.files.map(({ path }) => path).join("\n");
    const hasOtherFiles = (this.paths.get(review.run) ?? paths) !== paths;
    const { activeTab } = vscode.window.tabGroups.activeTabGroup;
    this.paths.set(review.run, paths);
    if (review.reveal || (hasOtherFiles && isDiffOf(review.run, activeTab))) {
      await open(review);
    }
  }

  private thread(
    review: protocol.Review,
    received: protocol.Thread,
    old: Map<string, vscode.CommentThread>,
  ): vscode.CommentThread {
    const { id, path, side, lines } = received;
    const uri = uriOf({ ...review, side, path });
    const range = new vscode.Range(lines?.[0] ?? 0, 0, lines?.[1] ?? 0, 0);
    const known = old.get(id);
    const thread =
      known?.uri.toString() === uri.toString()
        ? known
        : this.controller.createCommentThread(uri, range, []);
    // At any update of a thread, VS Code moves the focus to its comment that was last clicked.
    const isSame = isDeepStrictEqual(this.lastReceived.get(thread), received);
    if (!isSame || !thread.range?.isEqual(range)) {
      this.update(thread, range, received);
    }
    return thread;
  }

  private update(
    thread: vscode.CommentThread,
    range: vscode.Range,
    received: protocol.Thread,
  ): void {
    const { label, resolved, comments } = received;
    const editing = (thread.comments as Comment[]).filter(
      (each) => each.mode === vscode.CommentMode.Editing,
    );
    const { Collapsed, Expanded } = vscode.CommentThreadCollapsibleState;
    const { Resolved, Unresolved } = vscode.CommentThreadState;
    if (thread.label !== label) {
      thread.collapsibleState = resolved ? Collapsed : Expanded; // Or it stays as the user left it.
    }
    this.lastReceived.set(thread, received);
    Object.assign(thread, { range, label, state: resolved ? Resolved : Unresolved });
    // A body that is a string is shown as plain text, so a model's answer makes no link or image.
    thread.comments = comments.map(
      ({ author, text, pending }): Comment =>
        editing.find((each) => pending && each.id === pending) ?? {
          thread,
          id: pending,
          saved: text,
          body: text,
          author: { name: author },
          mode: vscode.CommentMode.Preview,
          ...(pending && { label: "Pending", contextValue: "pending" }),
        },
    );
  }

  private async add({ thread, text }: vscode.CommentReply): Promise<void> {
    const { root, run, side, path } = fileOf(thread.uri);
    const id = this.lastReceived.get(thread)?.id;
    const range = thread.range && protocol.plainRange(thread.range);
    const count = () =>
      [...(this.threads.get(run)?.values() ?? [])].flatMap((t) => t.comments).length;
    const before = count();
    await execute("coase.comment", { uri: root, run, side, path, range, text, thread: id });
    if (count() === before) {
      throw new Error("The comment was not added."); // This keeps its text in the box.
    }
    if (!id) {
      thread.dispose(); // The server has sent the thread that takes its place.
    }
  }

  private async send(reply: vscode.CommentReply): Promise<void> {
    const { root, run } = fileOf(reply.thread.uri);
    if (reply.text.trim()) {
      await this.add(reply);
    }
    void execute("coase.revise", { uri: root, run });
  }
}

/** In place of the run's earlier diff, whose list of files cannot change. */
async function open(review: protocol.Review): Promise<void> {
  const { tabGroups } = vscode.window;
  const tabs = tabGroups.all.flatMap((group) => group.tabs);
  await tabGroups.close(tabs.filter((tab) => isDiffOf(review.run, tab)));
  // A missing side is an empty file: VS Code's own stand-in for one expires after a few minutes.
  const rows = review.files.map(({ path }) => [
    pageUri(path),
    ...SIDES.map((side) => uriOf({ ...review, path, side })),
  ]);
  await vscode.commands.executeCommand("vscode.changes", review.title, rows);
  await vscode.commands.executeCommand("workbench.action.keepEditor");
}

function setMode(comment: Comment, mode: vscode.CommentMode): void {
  Object.assign(comment, { mode, body: comment.saved });
  comment.thread.comments = [...comment.thread.comments];
}

function rewrite(comment: Comment, text: string): Thenable<unknown> {
  const { root, run } = fileOf(comment.thread.uri);
  setMode(comment, vscode.CommentMode.Preview);
  return execute("coase.editComment", { uri: root, run, comment: comment.id, text });
}

function execute(command: string, target: protocol.Target): Thenable<unknown> {
  return vscode.commands.executeCommand(command, target);
}
