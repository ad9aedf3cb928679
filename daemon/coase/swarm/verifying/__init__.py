"""Keeps passing checks passing: runs them on the tip, bisects failures and undoes their causes."""
