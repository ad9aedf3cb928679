"""The code that runs inside a check, with one module for each test runner.

It is copied into each checkout as the package `coase_hooks`, so it uses only relative imports and
standard libraries. What runs in the project's own Python must work on version 3.8.
"""
