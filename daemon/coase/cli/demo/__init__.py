"""The demo: a bundled spec, and replies that stand in for a model. All else in it is real."""
