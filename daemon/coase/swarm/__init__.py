"""Carries out runs: roles, planning, scheduling, landing and verification."""
