// The interface between a runner's module and Coase. `call.py` describes it.

const fs = require("fs");
const path = require("path");

// A project may replace `fs` and `process.env` while its tests run.
const { writeFileSync } = fs;
const { env } = process;

class Call {
  static count = 0;

  constructor() {
    Call.count += 1;
    this.tests = [];
    this.problems = new Set();
    this.folder = env.COASE_REPORTS;
    this.stem = path.join(this.folder, require("crypto").randomBytes(8).toString("hex"));
    delete env.COASE_REPORTS;
    writeFileSync(`${this.stem}.started`, "");
  }

  /** Begins a call, unless this runner was started by another one's test. */
  static begin() {
    return env.COASE_REPORTS ? new Call() : null;
  }

  get failed() {
    return this.tests.some(([, status]) => status === "failed");
  }

  /** `titles` are those of the test's suites, and then its own. */
  add(file, titles, status) {
    this.tests.push([[relative(file), ...titles].filter(Boolean).join("::"), status]);
  }

  end(status) {
    if (status && !this.failed && !this.problems.size) this.problems.add("build_failed");
    const goesOn = this.failed && !this.problems.size && env.COASE_KEEP_GOING !== "0";
    const report = { tests: this.tests, problems: [...this.problems], went_on: goesOn };
    writeFileSync(`${this.stem}.json`, JSON.stringify(report));
    env.COASE_REPORTS = this.folder;
    return goesOn ? 0 : status;
  }
}

function relative(file) {
  return file && path.relative(env.COASE_ROOT, path.resolve(file));
}

/** Replaces a method with a function that gets the original, bound, before its arguments. */
function wrap(object, name, replacement) {
  const original = object[name];
  object[name] = function (...args) {
    return replacement.call(this, original.bind(this), ...args);
  };
}

module.exports = { Call, wrap };
