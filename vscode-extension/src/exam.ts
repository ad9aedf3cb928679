/** The exam in the Testing view. Only the daemon runs its tests, so there is no run profile. */

import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";
import { Pages, pageUri } from "./pages";
import * as protocol from "./protocol";
import { ClientFeature, setContext } from "./server";

/** An item in the view, with the server's description of it. */
type Shown = [vscode.TestItem, protocol.ExamItem];

export class Exam implements ClientFeature, vscode.Disposable {
  private readonly byRoot = new Map<string, protocol.ExamItem[]>();
  /** Made late, since it adds the Testing view to the activity bar. */
  private controller?: vscode.TestController;
  private marking?: vscode.TestRun;

  constructor(private readonly pages: Pages) {}

  attach(client: LanguageClient): void {
    client.onNotification(protocol.exam, ({ root, items, pages }) => {
      pages.forEach(({ name, text }) => this.pages.put("", name, text));
      this.byRoot.set(root, items);
      this.draw();
    });
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) {
        this.byRoot.clear();
        this.dispose();
      }
    });
  }

  dispose(): void {
    this.marking?.end();
    this.controller?.dispose();
    this.marking = this.controller = undefined;
  }

  private draw(): void {
    const controller = (this.controller ??= vscode.tests.createTestController("coase", "Exam"));
    const shown = fill(controller, controller.items, [...this.byRoot.values()].flat());
    const ids = (wanted: (item: protocol.ExamItem) => unknown) =>
      shown.filter(([, item]) => wanted(item)).map(([{ id }]) => id);
    void setContext(
      "testsWithSection",
      ids((item) => item.target),
    );
    void setContext(
      "testsToWithdraw",
      ids((item) => item.target?.check),
    );

    // Within one test run a failure is final, so each change needs a new one.
    this.marking?.end();
    const request = new vscode.TestRunRequest(undefined, undefined, undefined, false, true);
    this.marking = controller.createTestRun(request, "The exam", false);
    for (const each of shown) {
      report(this.marking, each);
    }
    if (!shown.some(([, item]) => item.state === "queued")) {
      this.marking.end();
      this.marking = undefined;
    }
    for (const [test] of shown.filter(([, item]) => item.outdated)) {
      controller.invalidateTestResults(test);
    }
  }
}

/** Reuses the items that are there, so that the view keeps its selection and open rows. */
function fill(
  controller: vscode.TestController,
  collection: vscode.TestItemCollection,
  items: protocol.ExamItem[],
  output?: string,
): Shown[] {
  const level = items.map((item, index): Shown => {
    const location = item.place && locate(item.place);
    let test = collection.get(item.id);
    if (!test || test.uri?.toString() !== location?.uri.toString()) {
      test = controller.createTestItem(item.id, item.label, location?.uri);
    }
    // A menu passes the item to its command, which reads `target`.
    const { label, description, target } = item;
    const sortText = String(index).padStart(6, "0");
    Object.assign(test, { label, description, target, sortText, range: location?.range });
    return [test, { output, ...item }];
  });
  collection.replace(level.map(([test]) => test));
  return level.flatMap(([test, item]) => [
    [test, item],
    ...fill(controller, test.children, item.children ?? [], item.output),
  ]);
}

function report(run: vscode.TestRun, [test, { state, output, failure, place }]: Shown): void {
  if (state === "failed") {
    const message = new vscode.TestMessage(output ?? "");
    const at = failure ?? place;
    message.location = at && locate(at);
    run.failed(test, message);
  } else if (state) {
    run[state === "queued" ? "enqueued" : state](test);
  }
}

function locate(place: protocol.Place): vscode.Location {
  const uri = "uri" in place ? vscode.Uri.parse(place.uri) : pageUri(place.page);
  return new vscode.Location(uri, new vscode.Position(place.line, 0));
}
