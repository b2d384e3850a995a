"""Answering queries: a page, its HTTP API, and sheets for spreadsheets."""
