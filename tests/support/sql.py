"""An engine that is SQLite behind a pipe, and a script with every kind of record."""

import hashlib

ENGINE = """
import json, sqlite3, sys
database = sqlite3.connect(":memory:")
for line in sys.stdin:
    try:
        answer = {"rows": database.execute(json.loads(line)["sql"]).fetchall()}
    except sqlite3.Error as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
"""
HASH = hashlib.md5(b"10\n2\nNULL\n").hexdigest()
SCRIPT = f"""\
hash-threshold 8

# A comment.
statement ok
CREATE TABLE t(a INTEGER, b TEXT)

statement ok
INSERT INTO t VALUES (2, ''), (10, 'é'),
  (NULL, '7 up')

statement error
SELECT * FROM absent

query IT rowsort
SELECT a, b FROM t
----
10
@@
2
(empty)
NULL
7 up

query I valuesort same
SELECT a FROM t
----
3 values hashing to {HASH}

skipif mysql # A reason.
query I valuesort same
SELECT a + 0 FROM t ORDER BY b

query IIR nosort
SELECT -2.9, '7 up', 3
----
-2
7
3.000

onlyif mysql
halt

query I
SELECT a FROM t WHERE 0
----

skipif sqlite
statement ok
NOT SQL

halt

statement ok
NOT SQL
"""
