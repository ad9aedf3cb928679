"""Coase turns a written spec into verified commits."""
