"""Scenarios, suites, the runner and its reports."""
