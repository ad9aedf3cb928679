// Mocha, through the events of its runner.

const { Call, wrap } = require("./call.cjs");

exports.program = /\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/;
exports.library = /\/mocha\/lib\/(mocha|cli\/collect-files)\.c?js$/;

exports.patch = (module) => {
  if (module.exports.prototype?.run) patchMocha(module.exports);
  else patchSearch(module);
};

/** Mocha exits at once if it finds no test file. */
function patchSearch(module) {
  const endEmpty = () => Call.begin()?.end(0);
  wrap(module, "exports", (search, ...args) => {
    process.prependListener("exit", endEmpty);
    try {
      return search(...args);
    } finally {
      process.off("exit", endEmpty);
    }
  });
}

function patchMocha(Mocha) {
  wrap(Mocha.prototype, "bail", (bail, on) => bail(on !== false && !process.env.COASE_REPORTS));
  wrap(Mocha.prototype, "run", function (run, done) {
    const call = Call.begin();
    if (!call) return run(done);
    const results = new Map();
    this.options.bail = false; // For the workers of a parallel run.
    const runner = run((failures) => {
      for (const test of results.values()) call.add(test.file, test.titles, test.status);
      if (this.options.dryRun) call.tests = [];
      if (failures && results.size < runner.total) call.problems.add("stopped_early");
      const status = call.end(failures);
      done?.(status);
    });
    listen(runner, call, results);
    return runner;
  });
}

function listen(runner, call, results) {
  const record = (test, status) => {
    const key = test.id ?? test.__mocha_id__ ?? test;
    if (results.get(key)?.status === "failed") return;
    results.set(key, { file: test.file, titles: test.titlePath(), status });
  };
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (failed) => {
    if (failed.type === "test") record(failed, "failed");
    // A hook has no result of its own when it passes, so its failure is that of its tests.
    else if (failed.parent?.total?.()) failed.parent.eachTest((test) => record(test, "failed"));
    else call.problems.add("build_failed");
  });
}
