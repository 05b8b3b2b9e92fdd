"""Verdicts → Markdown, HTML, JSON, CSV and JUnit XML. Pure."""
